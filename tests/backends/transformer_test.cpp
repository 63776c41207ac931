// Attention and rotary embedding, with each of their options.
#include <gtest/gtest.h>

#include <limits>

#include "backends/harness.h"
#include "tenon/backend/fused_ops.h"

namespace tenon::testing {
namespace {

using ops::Attention;

TensorId Floats(Case& c, const Shape& shape, Gaps gaps = Gaps::None) {
  return c.Input(c.Random({DataType::Float32}, shape), gaps);
}

TensorId Integers(Case& c, const Shape& shape, int64_t lowest, int64_t highest) {
  Tensor values({DataType::Int64, shape});
  for (int64_t& value : values.MutableView().AsMutable<int64_t>()) {
    value = c.Between(lowest, highest);
  }
  return c.Input(values);
}

/// An input that `order` transposes to `shape`. Gaps after its rows are a cache's spare capacity.
TensorId Operand(Case& c, const Shape& shape, const std::vector<int>& order) {
  Shape stored = shape;
  for (int axis = 0; axis < shape.Rank(); ++axis) {
    stored[order[axis]] = shape[axis];
  }
  return Floats(c, stored, c.AnyGaps());
}

Shape MaskShape(Case& c, const Attention& op, Shape scores) {
  const int64_t keys = scores[3];
  for (int axis = 0; axis < scores.Rank(); ++axis) {
    scores[axis] = c.OneIn(2) ? 1 : scores[axis];
  }
  scores[3] = op.pads_masks ? c.Between(1, keys) : scores[3];
  return Shape(std::span(scores.begin() + c.Between(0, 3), scores.end()));
}

TEST(EveryBackend, Attends) {
  CheckCases(160, [](Case& c, int seed) {
    using Order = std::vector<int>;
    const Attention op{.scale = c.OneOf({0.25F, -0.1F, 1.0F}),
                       .query_order = c.OneOf<Order>({{0, 1, 2, 3}, {0, 2, 1, 3}}),
                       .key_order = c.OneOf<Order>({{0, 1, 3, 2}, {0, 2, 3, 1}, {0, 1, 2, 3}}),
                       .value_order = c.OneOf<Order>({{0, 1, 2, 3}, {0, 2, 1, 3}, {0, 1, 3, 2}}),
                       .result_order = c.OneOf<Order>({{0, 1, 2, 3}, {0, 2, 1, 3}}),
                       .fill = -std::numeric_limits<float>::infinity(),
                       .fills_where = c.OneIn(2),
                       .zeroes_masked = true,
                       .groups_heads = true,
                       .is_causal = c.OneIn(2),
                       .pads_masks = c.OneIn(2),
                       .soft_cap = c.OneIn(4) ? 1.5F : 0};
    // Every tenth case has several blocks of queries, and another is decoding on several threads.
    const int64_t queries = seed % 10 == 0 ? c.Between(129, 140) : c.Between(1, 12);
    const int64_t keys = seed % 5 == 0 ? c.Between(130, 200) : c.Between(1, 40);
    const int64_t batch = c.Between(1, 2);
    const int64_t groups = seed % 5 == 0 ? 1 : c.Between(1, 3);
    const int64_t heads = groups * c.Between(1, seed % 10 == 0 ? 2 : 7);
    const int64_t depth = c.OneOf({1, 7, 16, 35});
    const int64_t width = c.OneOf({1, 9, 32, 70});
    const Shape scores{batch, heads, queries, keys};
    std::vector<TensorId> inputs = {Operand(c, {batch, heads, queries, depth}, op.query_order),
                                    Operand(c, {batch, groups, depth, keys}, op.key_order),
                                    Operand(c, {batch, groups, keys, width}, op.value_order)};
    inputs.push_back(c.OneIn(3) ? Floats(c, MaskShape(c, op, scores)) : TensorId());
    inputs.push_back(c.OneIn(3) ? c.Input(c.Random({DataType::Bool}, MaskShape(c, op, scores)))
                                : TensorId());
    inputs.push_back(c.OneIn(3) ? Integers(c, {batch}, -1, keys + 2) : TensorId());
    inputs.push_back(c.OneIn(2) ? c.List({c.Between(0, queries + 1)}) : TensorId());
    c.Output(c.Add(op, inputs));
    c.SetSumLength(keys + 4 * depth);
    c.ExpectKernel("attention_f32");
    c.ExpectNoCopies();
  });
}

TEST(EveryBackend, AttendsAtTheEdgesOfPanelsAndRunsOfKeys) {
  CheckCases(40, [](Case& c, int seed) {
    const Attention op{.scale = c.OneOf({0.25F, 1.5F}),
                       .query_order = {0, 1, 2, 3},
                       .key_order = {0, 1, 3, 2},
                       .value_order = {0, 1, 2, 3},
                       .result_order = {0, 1, 2, 3},
                       .fill = -std::numeric_limits<float>::infinity(),
                       .zeroes_masked = true,
                       .is_causal = seed % 4 == 0};
    const int64_t queries = 16 * (1 + seed % 5) + c.Between(-1, 1);
    const int64_t keys = c.OneOf({5, 95, 96, 97, 193});
    const int64_t depth = c.OneOf({3, 17});
    const Shape scores{1, 1, queries, keys};
    c.Output(c.Add(op, {Floats(c, {1, 1, queries, depth}), Floats(c, {1, 1, keys, depth}),
                        Floats(c, {1, 1, keys, 1 + seed % 18}),
                        c.OneIn(2) ? Floats(c, MaskShape(c, op, scores)) : TensorId(),
                        c.OneIn(2) ? c.Input(c.Random({DataType::Bool}, MaskShape(c, op, scores)))
                                   : TensorId()}));
    c.SetSumLength(keys + 4 * depth);
    c.ExpectKernel("attention_f32");
  });
}

TEST(EveryBackend, Rotates) {
  CheckCases(80, [](Case& c, int seed) {
    const int64_t pairs = c.OneOf({1, 3, 8, 16, 21});
    const int64_t size = 2 * pairs + (c.OneIn(2) ? c.Between(1, 20) : 0);
    const ops::RotaryEmbedding op{c.Between(1, 4), size > 2 * pairs ? 2 * pairs : 0, c.OneIn(2)};
    const int64_t batch = c.Between(1, 3);
    const int64_t tokens = seed % 10 == 0 ? 400 : c.Between(1, 5);
    const Shape data =
        c.OneIn(2) ? Shape{batch, tokens, op.heads * size} : Shape{batch, op.heads, tokens, size};
    const Shape by_token{c.OneIn(3) ? 1 : batch, c.OneIn(5) ? 1 : tokens};
    const bool has_positions = c.OneIn(2);
    const Shape table = has_positions ? Shape{11, pairs} : Shape{by_token[0], by_token[1], pairs};
    const DataType type = c.OneOf({DataType::Float32, DataType::Float16, DataType::BFloat16});
    const auto angles = [&] { return c.Input(c.Random({type}, table)); };
    const auto any_gaps = [&] { return data.Rank() == 4 ? c.AnyGaps() : Gaps::None; };
    const TensorId y = c.Add(op, {Floats(c, data, any_gaps()), angles(), angles(),
                                  has_positions ? Integers(c, by_token, 0, 10) : TensorId()});
    c.Output(y, any_gaps());
    c.SetSumLength(2);
    c.ExpectKernel("rotary_f32");
    c.ExpectNoCopies();
  });
}

}  // namespace
}  // namespace tenon::testing

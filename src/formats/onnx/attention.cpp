// Attention, and the layers that go with it in language models.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>

#include "base/arithmetic.h"
#include "formats/onnx/node.h"
#include "tenon/backend/fused_ops.h"
#include "tenon/ops/convolution.h"
#include "tenon/ops/indexing.h"
#include "tenon/ops/linear_algebra.h"
#include "tenon/ops/matmul.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/reshaping.h"

namespace tenon::onnx {
namespace {

constexpr double kRealInfinity = std::numeric_limits<double>::infinity();

/// From [B, S, heads * size] to [B, S, heads, size].
Term SplitHeads(const Term& packed, int64_t heads) {
  const Term x = packed.OfRank(3, "with packed heads");
  RequireEqualParts(x, 2, heads);
  const int64_t size = ShapeOf(x)[2];
  return size > 0 ? x.Apply(ops::Reshape{true}, {x.Builder().Integers({0, 0, heads, size / heads})})
                  : x.Reshape({x.Sizes(0, 2), heads, x.Size(2) / heads});
}

Term JoinHeads(const Term& x) {
  const Shape& shape = ShapeOf(x);
  return shape[2] > 0 && shape[3] > 0
             ? x.Apply(ops::Reshape{true}, {x.Builder().Integers({0, 0, shape[2] * shape[3]})})
             : x.Reshape({x.Sizes(0, 2), x.Volume(2)});
}

/// `x` times the attribute `scale` if that is given, or else over the root of its last size.
Term ScaleQueries(Node& node, const Term& x, bool is_given) {
  return is_given ? x * node.Float("scale") : x * x.Size(-1).Cast(x.Type()).Apply(ReciprocalSqrt);
}

/// An Attention node. Its operands are [B, heads, positions, size], with the cache joined.
struct AttentionNode {
  Term queries;
  Term keys;
  Term values;
  bool is_packed;
  Term mask = nullptr;
  Term lengths = nullptr;
  /// As the input of `ops::Attention`.
  Term new_keys = nullptr;
  bool is_causal = false;
  /// How far back and ahead a query sees, or -1 for no limit.
  int64_t left = -1;
  int64_t right = -1;
  float soft_cap = 0;
};

AttentionNode ReadAttentionNode(Node& node) {
  const bool is_packed =
      ShapeOf(node.Input(0)).HasRank() ? RankOf(node.Input(0)) == 3 : node.Has("q_num_heads");
  const auto read = [&](const Term& given, std::string_view count) {
    if (is_packed) {
      return SplitHeads(given, node.Integer(count)).Transpose({0, 2, 1, 3});
    }
    const Term x = given.OfRank(4, "Q, K or V");
    if (node.Opset() < 25 && node.Has(count)) {
      Require(ShapeOf(x)[1] == Shape::kUnknown || ShapeOf(x)[1] == node.Integer(count),
              "{} is not that of the shape {}", count, ShapeOf(x));
      node.Ignore(count);
    }
    return x;
  };
  const DataType type = node.Input(0).Type();
  Require(IsFloat(type) && node.Input(1).Type() == type && IsFloat(node.Input(2).Type()),
          "Q, K and V must be floats, and the first two of one type");
  AttentionNode attention{.queries = read(node.Input(0).Widened(), "q_num_heads"),
                          .keys = read(node.Input(1), "kv_num_heads"),
                          .values = read(node.Input(2), "kv_num_heads"),
                          .is_packed = is_packed,
                          .mask = node.OptionalInput(3),
                          .lengths = node.Opset() < 24 ? nullptr : node.OptionalInput(6),
                          .is_causal = node.Flag("is_causal"),
                          .left = node.Opset() < 25 ? -1 : node.Integer("left_window_size", -1),
                          .right = node.Opset() < 25 ? -1 : node.Integer("right_window_size", -1),
                          .soft_cap = std::max(0.0F, node.Float("softcap", 0))};
  Require(attention.left >= -1 && attention.right >= -1, "a window's size is below -1");
  if (node.OptionalInput(4) != nullptr || node.OptionalInput(5) != nullptr) {
    Require(!attention.lengths, "it has both nonpad_kv_seqlen and past_key");
    attention.keys = node.Input(4).Append(2, attention.keys);
    attention.values = node.Input(5).Append(2, attention.values);
    attention.new_keys = node.Input(1).Size(-2);
  } else if (attention.lengths) {
    attention.new_keys = node.Input(0).Size(-2);
  }
  return attention;
}

/// The product of each of `a`'s heads with the head of `b` that it shares with its neighbours.
/// Those heads become more rows, so `b` is never repeated.
Term MultiplyHeads(const Term& a, const Term& b, bool transpose_b) {
  const ops::MatMul op{.transpose_b = transpose_b};
  const int64_t heads = ShapeOf(b)[1];
  if (heads != Shape::kUnknown) {
    RequireEqualParts(a, 1, heads);
    if (heads == ShapeOf(a)[1]) {
      return a.Apply(op, {b});
    }
  }
  const Term rows = a.Size(1) / b.Size(1) * a.Size(2);
  const Term product = a.Reshape({a.Size(0), b.Size(1), rows, a.Size(3)}).Apply(op, {b});
  return product.Reshape({a.Sizes(0, 3), product.Size(3)});
}

/// A mask of bools as what to add to the scores, which are like `like`. Any other is that already.
Term ToBias(const Term& mask, const Term& like) {
  return mask.Type() == DataType::Bool ? mask.Select(like.Number(0), like.Number(-kRealInfinity))
                                       : mask.Cast(like.Type());
}

/// What the causal rule, the window and the lengths allow, if they forbid anything.
Term AllowedKeys(const AttentionNode& attention) {
  Term allowed = nullptr;
  const auto restrict_to = [&](const Term& condition) {
    allowed = allowed ? allowed & condition : condition;
  };
  Term valid = attention.keys.Size(2);
  const Term keys = valid.Count();
  if (attention.lengths) {
    valid = attention.lengths.Reshape({attention.queries.Size(0), 1, 1, 1});
    restrict_to(keys.Is(Less, valid));
  }
  Term queries = attention.queries.Size(2).Count().Unsqueeze({1});
  queries = attention.new_keys ? queries + (valid - attention.new_keys) : queries;
  if (const int64_t ahead = attention.is_causal ? 0 : attention.right; ahead >= 0) {
    restrict_to((keys - queries).Is(LessOrEqual, static_cast<double>(ahead)));
  }
  if (attention.left >= 0) {
    restrict_to((queries - keys).Is(LessOrEqual, static_cast<double>(attention.left)));
  }
  return allowed;
}

/// One layer, in float32. A window becomes its condition.
Term Attend(Node& node, const AttentionNode& attention) {
  using ops::Attention;
  Attention op{.query_order = {0, 1, 2, 3},
               .key_order = {0, 1, 3, 2},
               .value_order = {0, 1, 2, 3},
               .result_order = {0, 1, 2, 3},
               .fill = -std::numeric_limits<float>::infinity(),
               .groups_heads = true,
               .is_causal = attention.is_causal,
               .pads_masks = attention.mask && node.Opset() >= 24,
               .soft_cap = attention.soft_cap};
  Term queries = attention.queries;
  if (const int64_t size = ShapeOf(queries)[3]; node.Has("scale") || size > 0) {
    op.scale = node.Has("scale") ? node.Float("scale") : static_cast<float>(1 / std::sqrt(size));
  } else {
    queries = ScaleQueries(node, queries, false);
  }
  Values inputs = {queries, attention.keys.Widened(), attention.values.Cast(queries.Type())};
  inputs.resize(Attention::kNewKeys + 1);
  if (attention.left >= 0 || attention.right >= 0) {
    inputs[Attention::kCondition] = AllowedKeys(attention);
  }
  if (const Term& mask = attention.mask) {
    const Shape& shape = ShapeOf(queries);
    RequireBroadcastsTo(ShapeOf(mask), {shape[0], shape[1], shape[2], Shape::kUnknown});
    if (mask.Type() == DataType::Bool && inputs[Attention::kCondition] == nullptr) {
      inputs[Attention::kCondition] = mask;
    } else {
      inputs[Attention::kBias] = ToBias(mask, queries);
    }
  }
  op.zeroes_masked = attention.mask || inputs[Attention::kCondition] != nullptr;
  inputs[Attention::kLengths] = attention.lengths;
  inputs[Attention::kNewKeys] = attention.is_causal ? attention.new_keys : nullptr;
  return node.Add(op, std::move(inputs));
}

/// The same in separate layers of any type. It gives the four stages that the output
/// `qk_matmul_output` chooses from, and then the result.
std::array<Term, 5> SpellOut(Node& node, const AttentionNode& attention, bool weighs_in_double) {
  const Term products = MultiplyHeads(ScaleQueries(node, attention.queries, node.Has("scale")),
                                      attention.keys.Widened(), true);
  const float cap = attention.soft_cap;
  const Term capped = cap > 0 ? (products / cap).Apply(Tanh) * cap : products;

  Term bias = attention.mask ? ToBias(attention.mask, capped) : nullptr;
  if (bias && node.Opset() >= 24 && ShapeOf(bias) != Shape()) {
    const Term missing = (attention.keys.Size(2) - bias.Size(-1)).AtLeast(0);
    bias = bias.Apply(ops::Pad{}, {Term::List(node, {0, missing}), bias.Number(-kRealInfinity),
                                   node.Integers({-1})});
  }
  if (const Term allowed = AllowedKeys(attention)) {
    bias = bias ? bias + ToBias(allowed, capped) : ToBias(allowed, capped);
  }
  if (bias) {
    RequireBroadcastsTo(ShapeOf(bias), ShapeOf(capped));
  }
  const Term scores = bias ? capped + bias : capped;

  Term weights = scores.Cast(weighs_in_double ? DataType::Float64 : scores.Type())
                     .Apply(ops::Softmax{})
                     .Cast(scores.Type());
  if (attention.mask || attention.lengths || attention.left >= 0) {
    const Term best =
        ShapeOf(bias) == Shape() ? bias : bias.Reduce(ops::ReduceFunction::Maximum, {-1});
    weights = best.Is(Equal, -kRealInfinity).Select(weights.Number(0), weights);
  }
  return {products, capped, scores, weights,
          MultiplyHeads(weights, attention.values.Cast(weights.Type()), false)};
}

Values ReadAttention(Node& node) {
  const AttentionNode attention = ReadAttentionNode(node);
  const DataType type = node.Input(0).Type();
  const auto outputs = [&](const Term& y, const Value* stage) -> Values {
    return {(attention.is_packed ? JoinHeads(y.Transpose({0, 2, 1, 3})) : y).Cast(type),
            attention.keys, attention.values, stage};
  };
  const int64_t mode = node.Integer("qk_matmul_output_mode", 0);
  Require(mode >= 0 && mode <= 3, "qk_matmul_output_mode={} is not a mode", mode);
  // A precision below the working one is exceeded.
  const bool in_double = node.Type("softmax_precision", DataType::Float32) == DataType::Float64;
  if (type != DataType::Float64 && !in_double && !node.IsUsed(3)) {
    return outputs(Attend(node, attention), nullptr);
  }
  const std::array stages = SpellOut(node, attention, in_double);
  return outputs(stages.back(), stages[mode].Cast(type));
}

Term ReadRotaryEmbedding(Node& node) {
  const Term x = node.Input(0);
  const ops::RotaryEmbedding op{.heads = node.Integer("num_heads", 0),
                                .rotated = node.Integer("rotary_embedding_dim", 0),
                                .interleaved = node.Flag("interleaved")};
  const Values operands = {node.Input(1), node.Input(2), node.OptionalInput(3)};
  return x.Widened().Apply(op, operands).Cast(x.Type());
}

Values ReadLinearAttention(Node& node) {
  struct Rule {
    bool decays;
    bool corrects;
  };
  const auto rule = node.Choice<Rule>("update_rule", {{"gated_delta", {true, true}},
                                                      {"linear", {false, false}},
                                                      {"gated", {true, false}},
                                                      {"delta", {false, true}}});
  node.Ignore("chunk_size");  // A hint.
  const int64_t query_heads = node.Integer("q_num_heads");
  const int64_t key_heads = node.Integer("kv_num_heads");
  const int64_t given = node.Opset() < 29 ? 0 : node.Integer("v_num_heads", 0);
  Require(given == 0 || query_heads == key_heads, "v_num_heads needs as many query as key heads");
  const int64_t value_heads = given != 0 ? given : key_heads;
  const auto read = [&](int slot) { return node.Input(slot).Widened(); };
  const Term past = node.OptionalInput(3);
  Require((rule.decays || node.OptionalInput(4) == nullptr) &&
              (rule.corrects || node.OptionalInput(5) == nullptr),
          "it has a decay or a beta that its update_rule does not use");
  Values inputs = {
      ScaleQueries(node, SplitHeads(read(0), query_heads), node.Float("scale", 0) != 0),
      SplitHeads(read(1), key_heads), SplitHeads(read(2), value_heads)};
  inputs.push_back(past ? past.Widened() : nullptr);
  inputs.push_back(rule.decays ? SplitHeads(read(4), value_heads) : nullptr);
  inputs.push_back(rule.corrects ? read(5) : nullptr);
  Terms outputs = node.AddLayer(ops::LinearAttention{node.HasOutput(2)}, std::move(inputs));
  const DataType type = node.Input(0).Type();
  outputs[0] = JoinHeads(outputs[0]).Cast(type);
  for (Term& state : std::span(outputs).subspan(1)) {
    state = state.Cast(past ? past.Type() : type);
  }
  return outputs;
}

Values ReadCausalConvolution(Node& node) {
  const Term x = node.Input(0).OfRank(3, "input");
  const Term weights = node.Input(1).OfRank(3, "weight");
  const int64_t channels = std::max(ShapeOf(x)[1], ShapeOf(weights)[0]);
  RequireSupported(channels != Shape::kUnknown,
                   "a number of channels that is not known before a run is not supported");
  const int64_t dilation = node.Opset() < 29 ? 1 : node.Integer("dilation", 1);
  Require(dilation >= 1, "the dilation is {}", dilation);
  CheckedMultiply(ShapeOf(weights)[2] - 1, dilation);
  const Term history = (weights.Size(2) - 1) * node.Integers({dilation});
  const std::vector<Extent> state_shape = {x.Sizes(0, 2), history};
  const Term past = node.OptionalInput(3);
  const Term joined =
      (past ? past.Reshape(state_shape) : x.Number(0).Expand(state_shape)).Append(2, x);
  // A convolution needs one output at least, so one is added where the input may be empty.
  const int64_t spare = ShapeOf(x)[2] > 0 ? 0 : 1;
  const ops::Convolution op{
      .window = {.dilations = {dilation}, .pads_before = {0}, .pads_after = {spare}},
      .groups = channels};
  const Term bias = node.OptionalInput(2);
  Term y = joined.Widened().MoveAxis(1, 2).Apply(
      op, {weights.Widened().MoveAxis(1, 2), bias ? bias.Widened() : nullptr});
  if (node.Choice<bool>("activation", {{"none", false}, {"silu", true}, {"swish", true}})) {
    y = y.Apply(Silu);
  }
  y = spare > 0 ? y.Slice(1, 0, -1) : y;
  return {y.MoveAxis(2, 1).Cast(x.Type()), joined.Slice(2, x.Size(2), x.Size(2) + history)};
}

/// One scatter into the cache, with an index for each row of the update that follows `axis`.
Term ScatterAlong(Node& node, const Term& cache, const Term& update, int axis) {
  const std::vector<Extent> rows = {cache.Sizes(0, axis), update.Size(axis), 1};
  const auto along = [&](int own, const Term& vector) { return vector.AppendAxes(axis + 1 - own); };
  Term positions = along(axis, update.Size(axis).Count());
  if (const Term starts = node.OptionalInput(2)) {
    positions = along(0, starts.Reshape({cache.Size(0)})) + positions;
  }
  if (node.Choice<bool>("mode", {{"linear", false}, {"circular", true}})) {
    positions = positions.Apply(Modulo, cache.Size(axis).AtLeast(1));
  } else {
    positions = positions.FromStart();
  }
  Values coordinates;
  for (int outer = 0; outer < axis; ++outer) {
    coordinates.push_back(along(outer, cache.Size(outer).Count()).Expand(rows));
  }
  coordinates.push_back(positions.Expand(rows));
  return cache.Apply(ops::ScatterNd{}, {node.Add(ops::Concat{-1}, coordinates), update});
}

Term ReadTensorScatter(Node& node) {
  const Term cache = node.Input(0);
  const Term update = node.Input(1);
  const int given = node.Axis("axis", -2);
  const int axis = ShapeOf(cache).HasRank() ? NormalizeAxis(given, RankOf(cache)) : given;
  Require(axis != 0, "its axis is the batch's");
  if (axis > 0 && axis + 2 <= Shape::kMaxRank) {
    return ScatterAlong(node, cache, update, axis);
  }
  // The indices cannot have a coordinate for each of the outer axes.
  const auto flattened = [&](const Term& x) {
    return x.Reshape({x.Size(0), x.Volume(1, axis), x.Size(axis), x.SizesAfter(axis).Product()});
  };
  return ScatterAlong(node, flattened(cache), flattened(update), 2).Reshape({cache.Sizes()});
}

constexpr Translation kAttentionTable[] = {
    {"Attention", ReadAttention},
    {"CausalConvWithState", ReadCausalConvolution},
    {"LinearAttention", ReadLinearAttention},
    {"RotaryEmbedding", ReadRotaryEmbedding},
    {"TensorScatter", ReadTensorScatter},
};

}  // namespace

constexpr Translations kAttentionOperators = kAttentionTable;

}  // namespace tenon::onnx

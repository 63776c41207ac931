// Attention, and the layers that go with it in language models.
#include <algorithm>
#include <array>
#include <limits>

#include "base/arithmetic.h"
#include "formats/onnx/node.h"
#include "formats/onnx/tensors.h"
#include "tenon/ops/convolution.h"
#include "tenon/ops/indexing.h"
#include "tenon/ops/linear_algebra.h"
#include "tenon/ops/matmul.h"
#include "tenon/ops/movement.h"

namespace tenon::onnx {
namespace {

using enum ops::Relation;
using ops::UnaryFunction;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// From [B, S, heads * size] to [B, S, heads, size].
Term SplitHeads(const Term& packed, int64_t heads) {
  const Term x = packed.OfRank(3, "with packed heads");
  RequireEqualParts(x, 2, heads);
  return x.Reshape({x.Sizes(0, 2), heads, x.Size(2) / heads});
}

Term JoinHeads(const Term& x) {
  return x.Reshape({x.Sizes(0, 2), x.Volume(2)});
}

/// `x` times the attribute `scale` if that is given, or else over the root of its last size.
Term ScaleQueries(Node& node, const Term& x, bool is_given) {
  return is_given ? x * node.Float("scale")
                  : x * x.Size(-1).Cast(x.Type()).Apply(UnaryFunction::ReciprocalSqrt);
}

/// The operands of an Attention node, as [B, heads, positions, size] and with the cache joined.
struct Heads {
  Term queries;
  Term keys;
  Term values;
  bool is_packed;
};

Heads ReadHeads(Node& node) {
  const bool is_packed =
      ShapeOf(node.Input(0)).HasRank() ? RankOf(node.Input(0)) == 3 : node.Has("q_num_heads");
  const auto read = [&](int slot, std::string_view count) {
    if (is_packed) {
      return SplitHeads(node.Operand(slot), node.Integer(count)).Transpose({0, 2, 1, 3});
    }
    const Term x = node.Operand(slot).OfRank(4, "Q, K or V");
    if (node.Opset() < 25 && node.Has(count)) {
      Require(ShapeOf(x)[1] == Shape::kUnknown || ShapeOf(x)[1] == node.Integer(count),
              "{} is not that of the shape {}", count, ShapeOf(x));
      node.Ignore(count);
    }
    return x;
  };
  Heads heads{read(0, "q_num_heads"), read(1, "kv_num_heads"), read(2, "kv_num_heads"), is_packed};
  if (node.OptionalInput(4) != nullptr || node.OptionalInput(5) != nullptr) {
    heads.keys = node.Operand(4).Append(2, heads.keys);
    heads.values = node.Operand(5).Append(2, heads.values);
  }
  return heads;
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

Term ToBias(const Term& allowed, const Term& like) {
  return allowed.Select(like.Number(0), like.Number(-kInfinity));
}

std::optional<Term> MaskBias(Node& node, const Term& scores, const Term& key_count) {
  const std::optional<Term> mask = node.OptionalOperand(3);
  if (!mask) {
    return std::nullopt;
  }
  const Term bias =
      mask->Type() == DataType::Bool ? ToBias(*mask, scores) : mask->Cast(scores.Type());
  if (node.Opset() < 24 || ShapeOf(bias) == Shape()) {
    return bias;
  }
  const Term missing = (key_count - bias.Size(-1)).AtLeast(0);
  return bias.Apply(ops::Pad{},
                    {Term::List(node, {0, missing}), bias.Number(-kInfinity), node.Integers({-1})});
}

/// What the causal rule, the window and the lengths allow, if they forbid anything.
struct Visibility {
  std::optional<Term> allowed;
  bool may_hide_every_key = false;
};

Visibility ReadVisibility(Node& node, const Heads& heads) {
  const int64_t left = node.Opset() < 25 ? -1 : node.Integer("left_window_size", -1);
  const int64_t right = node.Opset() < 25 ? -1 : node.Integer("right_window_size", -1);
  Require(left >= -1 && right >= -1, "a window's size is below -1");
  const int64_t ahead = node.Flag("is_causal") ? 0 : right;
  const Term keys = heads.keys.Size(2).Count();
  Term queries = heads.queries.Size(2).Count().Unsqueeze({1});
  Visibility result{.allowed = std::nullopt, .may_hide_every_key = left >= 0};
  const auto restrict_to = [&](const Term& condition) {
    result.allowed = result.allowed ? *result.allowed & condition : condition;
  };
  if (node.Opset() >= 24 && node.OptionalInput(6) != nullptr) {
    Require(node.OptionalInput(4) == nullptr, "it has both nonpad_kv_seqlen and past_key");
    const Term lengths = node.Operand(6).Reshape({heads.queries.Size(0), 1, 1, 1});
    queries = queries + (lengths - heads.queries.Size(2));
    restrict_to(keys.Is(Less, lengths));
    result.may_hide_every_key = true;
  } else if (const std::optional<Term> past = node.OptionalOperand(4)) {
    queries = queries + past->Size(2);
  }
  if (ahead >= 0) {
    restrict_to((keys - queries).Is(LessOrEqual, static_cast<double>(ahead)));
  }
  if (left >= 0) {
    restrict_to((queries - keys).Is(LessOrEqual, static_cast<double>(left)));
  }
  return result;
}

Values ReadAttention(Node& node) {
  const Heads heads = ReadHeads(node);
  const DataType type = heads.queries.Type();
  Require(IsFloat(type) && heads.keys.Type() == type && IsFloat(heads.values.Type()),
          "Q, K and V must be floats, and the first two of one type");
  const int64_t mode = node.Integer("qk_matmul_output_mode", 0);
  Require(mode >= 0 && mode <= 3, "qk_matmul_output_mode={} is not a mode", mode);
  const Term products = MultiplyHeads(
      ScaleQueries(node, heads.queries.Widened(), node.Has("scale")), heads.keys.Widened(), true);
  const float cap = node.Float("softcap", 0);
  const Term capped = cap > 0 ? (products / cap).Apply(UnaryFunction::Tanh) * cap : products;

  std::optional<Term> bias = MaskBias(node, capped, heads.keys.Size(2));
  const Visibility visibility = ReadVisibility(node, heads);
  const bool may_hide_every_key = bias || visibility.may_hide_every_key;
  if (visibility.allowed) {
    const Term hidden = ToBias(*visibility.allowed, capped);
    bias = bias ? *bias + hidden : hidden;
  }
  if (bias) {
    RequireBroadcastsTo(ShapeOf(*bias), ShapeOf(capped));
  }
  const Term scores = bias ? capped + *bias : capped;

  // A precision below the working one is exceeded.
  const bool in_double = ToDataType(node.Integer("softmax_precision", 1)) == DataType::Float64;
  Term weights = scores.Cast(in_double ? DataType::Float64 : scores.Type())
                     .Apply(ops::Softmax{})
                     .Cast(scores.Type());
  if (may_hide_every_key) {
    const Term best =
        ShapeOf(*bias) == Shape() ? *bias : bias->Reduce(ops::ReduceFunction::Maximum, {-1});
    weights = best.Is(Equal, -kInfinity).Select(weights.Number(0), weights);
  }
  const Term y = MultiplyHeads(weights, heads.values.Cast(weights.Type()), false).Cast(type);
  const std::array stages = {products, capped, scores, weights};
  return {heads.is_packed ? JoinHeads(y.Transpose({0, 2, 1, 3})) : y, heads.keys, heads.values,
          stages[mode].Cast(type)};
}

/// Data of unknown rank, which is [B, heads, S, size] or [B, S, heads * size], as [B, heads or 1,
/// S, 1 or heads, size].
Term WithBothHeadAxes(const Term& x, int64_t packed_heads) {
  Lowering& lowering = x.Builder();
  const Term is_packed = x.Sizes().Size(0).Is(Equal, 3);
  const Term heads =
      is_packed.Select(Term::List(lowering, {packed_heads}), Term::List(lowering, {1}));
  return x.Reshape({x.Size(0), x.Volume(1, -2), x.Size(-2), heads, x.Size(-1) / heads});
}

/// The data with the elements of each head on the last axis, and the axes that count heads.
std::pair<Term, std::vector<int64_t>> ReadRotatedHeads(Node& node) {
  const Term x = node.Operand(0);
  if (ShapeOf(x).Rank() == 3) {
    return {SplitHeads(x, node.Integer("num_heads")), {2}};
  }
  const int64_t heads = node.Integer("num_heads", 0);
  if (ShapeOf(x).HasRank() || heads <= 0) {
    return {x.OfRank(4, "X"), {1}};
  }
  return {WithBothHeadAxes(x, heads), {1, 3}};
}

Values ReadRotaryEmbedding(Node& node) {
  const Term input = node.Operand(0);
  const auto [heads, head_axes] = ReadRotatedHeads(node);
  const Term x = heads.Widened();
  const int last = RankOf(x) - 1;
  const int64_t given = node.Integer("rotary_embedding_dim", 0);
  Require(given >= 0 && given % 2 == 0, "rotary_embedding_dim={} is not an even size", given);
  const Term width = given > 0 ? Term::List(node, {given}) : x.Size(last);
  const Term half = width / 2;
  const std::optional<Term> positions = node.OptionalOperand(3);
  const auto read_table = [&](int slot) {
    Term table = node.Operand(slot);
    table = positions ? table.Gather(0, positions->FromStart()) : table;
    table = table.OfRank(3, "cos_cache or sin_cache, by position");
    return table.Reshape({table.Sizes(0, 2), half});
  };
  const Term cosine = read_table(1).Unsqueeze(head_axes).Widened();
  const Term sine = read_table(2).Unsqueeze(head_axes).Widened();
  const bool interleaved = node.Flag("interleaved");
  const Term a = interleaved ? x.Slice(last, 0, width, 2) : x.Slice(last, 0, half);
  const Term b = interleaved ? x.Slice(last, 1, width, 2) : x.Slice(last, half, width);
  const Term real = cosine * a - sine * b;
  const Term imaginary = sine * a + cosine * b;
  Term y = interleaved ? real.Unsqueeze({-1})
                             .Append(last + 1, imaginary.Unsqueeze({-1}))
                             .Reshape({x.Sizes(0, last), width})
                       : real.Append(last, imaginary);
  if (given > 0 && given != ShapeOf(x)[last]) {
    y = y.Append(last, x.Slice(last, width, x.Size(last)));
  }
  return {y.Reshape({input.Sizes()}).Cast(input.Type())};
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
  const auto read = [&](int slot) { return node.Operand(slot).Widened(); };
  const std::optional<Term> past = node.OptionalOperand(3);
  Require((rule.decays || node.OptionalInput(4) == nullptr) &&
              (rule.corrects || node.OptionalInput(5) == nullptr),
          "it has a decay or a beta that its update_rule does not use");
  Values inputs = {
      ScaleQueries(node, SplitHeads(read(0), query_heads), node.Float("scale", 0) != 0),
      SplitHeads(read(1), key_heads), SplitHeads(read(2), value_heads)};
  inputs.push_back(past ? past->Widened().Get() : nullptr);
  inputs.push_back(rule.decays ? SplitHeads(read(4), value_heads).Get() : nullptr);
  inputs.push_back(rule.corrects ? read(5).Get() : nullptr);
  Values outputs = node.AddLayer(ops::LinearAttention{node.HasOutput(2)}, std::move(inputs));
  const DataType type = TypeOf(node.Input(0));
  outputs[0] = JoinHeads(Term(node, outputs[0])).Cast(type);
  for (size_t slot = 1; slot < outputs.size(); ++slot) {
    outputs[slot] = Term(node, outputs[slot]).Cast(past ? past->Type() : type);
  }
  return outputs;
}

Values ReadCausalConvolution(Node& node) {
  const Term x = node.Operand(0).OfRank(3, "input");
  const Term weights = node.Operand(1).OfRank(3, "weight");
  const int64_t channels = std::max(ShapeOf(x)[1], ShapeOf(weights)[0]);
  RequireSupported(channels != Shape::kUnknown,
                   "a number of channels that is not known before a run is not supported");
  const int64_t dilation = node.Opset() < 29 ? 1 : node.Integer("dilation", 1);
  Require(dilation >= 1, "the dilation is {}", dilation);
  CheckedMultiply(ShapeOf(weights)[2] - 1, dilation);
  const Term history = (weights.Size(2) - 1) * Term::List(node, {dilation});
  const std::vector<Extent> state_shape = {x.Sizes(0, 2), history};
  const std::optional<Term> past = node.OptionalOperand(3);
  const Term joined =
      (past ? past->Reshape(state_shape) : x.Number(0).Expand(state_shape)).Append(2, x);
  // A convolution needs one output at least, so one is added where the input may be empty.
  const int64_t spare = ShapeOf(x)[2] > 0 ? 0 : 1;
  const ops::Convolution op{
      .window = {.dilations = {dilation}, .pads_before = {0}, .pads_after = {spare}},
      .groups = channels};
  const std::optional<Term> bias = node.OptionalOperand(2);
  Term y = joined.Widened().MoveAxis(1, 2).Apply(
      op, {weights.Widened().MoveAxis(1, 2), bias ? bias->Widened().Get() : nullptr});
  if (node.Choice<bool>("activation", {{"none", false}, {"silu", true}, {"swish", true}})) {
    y = y.Apply(UnaryFunction::Silu);
  }
  y = spare > 0 ? y.Slice(1, 0, -1) : y;
  return {y.MoveAxis(2, 1).Cast(x.Type()), joined.Slice(2, x.Size(2), x.Size(2) + history)};
}

Values ReadTensorScatter(Node& node) {
  const Term cache = node.Operand(0);
  const Term update = node.Operand(1);
  const int given = node.Axis("axis", -2);
  const int axis = ShapeOf(cache).HasRank() ? ResolveAxis(given, RankOf(cache)) : given;
  Require(axis != 0, "its axis is the batch's");
  const Term batch = cache.Size(0);
  const Term length = update.Size(axis);
  Term positions = length.Count();
  if (const std::optional<Term> starts = node.OptionalOperand(2)) {
    positions = starts->Reshape({batch, 1, 1}) + positions;
  }
  if (node.Choice<bool>("mode", {{"linear", false}, {"circular", true}})) {
    positions = positions.Apply(ops::BinaryFunction::Modulo, cache.Size(axis).AtLeast(1));
  }
  // Each update is a whole row of what follows the axis, at (line, position).
  const Term lines = cache.Volume(0, axis);
  const std::vector<Extent> shape = {batch, cache.Volume(1, axis), length};
  const Term line_numbers = lines.Count().Reshape({batch, shape[1], 1}).Expand(shape);
  const Term indices =
      line_numbers.Unsqueeze({3}).Append(3, positions.FromStart().Expand(shape).Unsqueeze({3}));
  const Term row = cache.SizesAfter(axis).Product();
  const Term rows = update.Reshape({batch, shape[1], length, row});
  const Term flat = cache.Reshape({lines, cache.Size(axis), row});
  return {flat.Apply(ops::ScatterNd{}, {indices, rows}).Reshape({cache.Sizes()})};
}

constexpr Translation kTranslations[] = {
    {"Attention", ReadAttention},
    {"CausalConvWithState", ReadCausalConvolution},
    {"LinearAttention", ReadLinearAttention},
    {"RotaryEmbedding", ReadRotaryEmbedding},
    {"TensorScatter", ReadTensorScatter},
};

}  // namespace

std::span<const Translation> AttentionOperators() {
  return kTranslations;
}

}  // namespace tenon::onnx

// Operators that draw random numbers.
#include "tenon/ops/random.h"

#include <bit>
#include <cmath>

#include "formats/onnx/node.h"
#include "tenon/ops/sequencing.h"

namespace tenon::onnx {
namespace {

using enum ops::Distribution;

std::optional<int64_t> ReadSeed(Node& node) {
  if (!node.Has("seed")) {
    return std::nullopt;
  }
  const float seed = node.Float("seed");
  const bool is_whole = std::fabs(seed) < 0x1p62F && seed == std::floor(seed);
  return is_whole ? static_cast<int64_t>(seed) : std::bit_cast<int32_t>(seed);
}

/// Numbers precise enough to become `type`.
Term Draw(const Term& shape, ops::Distribution distribution, DataType type,
          std::optional<int64_t> seed) {
  Require(IsFloat(type), "it works on floats, not {}", type);
  return shape.Apply(
      ops::Random{distribution, type == DataType::Float64 ? type : DataType::Float32, seed});
}

Term DrawScaled(Node& node, ops::Distribution distribution, const Term& shape, DataType type) {
  const Term x = Draw(shape, distribution, type, ReadSeed(node));
  if (distribution == Normal) {
    return (x * node.Float("scale", 1) + node.Float("mean", 0)).Cast(type);
  }
  const double low = node.Float("low", 0);
  return (x * (node.Float("high", 1) - low) + low).Cast(type);
}

template <ops::Distribution Kind>
Term ReadRandom(Node& node) {
  Require(node.Has("shape"), "the attribute 'shape' is missing");
  const Term shape = node.Integers(node.IntegerList("shape"));
  return DrawScaled(node, Kind, shape, node.Type("dtype", DataType::Float32));
}

template <ops::Distribution Kind>
Term ReadRandomLike(Node& node) {
  const Term like = node.Input(0);
  return DrawScaled(node, Kind, like.Sizes(), node.Type("dtype", like.Type()));
}

Term ReadBernoulli(Node& node) {
  const Term chance = node.Input(0);
  const Term drawn = Draw(chance.Sizes(), Uniform, chance.Type(), ReadSeed(node));
  return drawn.Is(Less, chance.Widened()).Cast(node.Type("dtype", chance.Type()));
}

Term ReadMultinomial(Node& node) {
  const Term logits = node.Input(0).OfRank(2, "input");
  const DataType type = node.Type("dtype", DataType::Int32);
  Require(type == DataType::Int32 || type == DataType::Int64, "it cannot make {}", type);
  const Term bounds = logits.Cast(DataType::Float64)
                          .Apply(ops::Softmax{})
                          .Apply(ops::CumulativeSum{}, {node.Integers({1})})
                          .Unsqueeze({1});
  const Term shape = Term::List(node, {logits.Size(0), node.Integer("sample_size", 1), 1});
  // Scaled by the last bound, which rounding may leave below 1, a draw never passes it.
  const Term drawn =
      Draw(shape, Uniform, DataType::Float64, ReadSeed(node)) * bounds.Slice(2, -1, logits.Size(1));
  return bounds.Is(LessOrEqual, drawn).Cast(type).Apply(ops::Reduce{}, {node.Integers({2})});
}

/// The share of the elements to drop, as a scalar of `like`'s type, unless it is known to be zero.
Term DropoutRatio(Node& node, const Term& like) {
  if (node.Opset() < 12) {
    const float ratio = node.Float("ratio", 0.5F);
    const bool trains = node.Opset() < 7 && !node.Flag("is_test");
    return trains && ratio != 0 ? like.Number(ratio) : nullptr;
  }
  const Term given = node.OptionalInput(1);
  const Term training = node.OptionalInput(2);
  const auto is_zero = [](const Term& x) {
    return x->GetConstant() != nullptr && ConstantFloat(x, "ratio or training_mode") == 0;
  };
  if (!training || is_zero(training) || (given && is_zero(given))) {
    return nullptr;
  }
  const Term ratio = given ? given.Cast(like.Type()).Reshape({}) : like.Number(0.5);
  return training.Reshape({}).Select(ratio, like.Number(0));
}

Values ReadDropout(Node& node) {
  const Term x = node.Input(0);
  const DataType mask_type = node.Opset() < 10 ? x.Type() : DataType::Bool;
  const auto seed = node.Has("seed") ? std::optional(node.Integer("seed")) : std::nullopt;
  const Term ratio = DropoutRatio(node, x.Widened());
  if (!ratio) {
    return {x, node.HasOutput(1) ? node.Scalar(1, mask_type).Expand({x.Sizes()}) : nullptr};
  }
  const Term kept = Draw(x.Sizes(), Uniform, x.Type(), seed).Is(GreaterOrEqual, ratio);
  const Term y = x.Widened() * kept.Cast(ratio.Type()) / (1 - ratio);
  return {y.Cast(x.Type()), kept.Cast(mask_type)};
}

constexpr Translation kRandomTable[] = {
    {"Bernoulli", ReadBernoulli},
    {"Dropout", ReadDropout},
    {"Multinomial", ReadMultinomial},
    {"RandomNormal", ReadRandom<Normal>},
    {"RandomNormalLike", ReadRandomLike<Normal>},
    {"RandomUniform", ReadRandom<Uniform>},
    {"RandomUniformLike", ReadRandomLike<Uniform>},
};

}  // namespace

constexpr Translations kRandomOperators = kRandomTable;

}  // namespace tenon::onnx

#include <algorithm>

#include "ops/axes.h"
#include "ops/elements.h"
#include "ops/validation.h"
#include "tenon/backend/fused_ops.h"

namespace tenon {
namespace {

constexpr int kPositions = ops::RotaryEmbedding::kPositions;

/// `whole` may be unknown.
int64_t PartOf(int64_t whole, int64_t parts, std::string_view what) {
  Require(whole == Shape::kUnknown || whole % parts == 0,
          "{} of {} does not divide into {} equal parts", what, whole, parts);
  return whole == Shape::kUnknown ? whole : whole / parts;
}

Shape ShapeByToken(const Operands& inputs) {
  return inputs.Has(kPositions) ? ShapeOfRank(inputs[kPositions], 2, "the positions")
                                : ShapeOfRank(inputs[1], 3, "the cosines");
}

std::vector<TensorInfo> InferRotary(const Operator& op, const Operands& inputs) {
  const TensorInfo& data = inputs[0].Info();
  RequireFloats(data);
  RequireFloats(inputs[1].Info());
  RequireOneEncoding(inputs[1].Info(), inputs[2].Info());
  Require(!inputs.Has(kPositions) || inputs[kPositions].Type() == DataType::Int64,
          "the positions must be int64");
  const int rank = inputs.Has(kPositions) ? 2 : 3;
  const Shape cosines = ShapeOfRank(inputs[1], rank, "the cosines");
  const Shape sines = ShapeOfRank(inputs[2], rank, "the sines");
  Require(std::ranges::equal(cosines, sines, MayBeEqual), "the cosines are {}, and the sines {}",
          cosines, sines);
  const Shape by_token = ShapeByToken(inputs);
  if (data.shape.HasRank()) {
    const int64_t pairs = ResolveRotary(op.As<ops::RotaryEmbedding>(), data.shape, by_token).pairs;
    Require(MayBeEqual(cosines[rank - 1], pairs), "the cosines {} are not for {} pairs", cosines,
            pairs);
  }
  return {data};
}

void EvaluateRotary(const Operator& op, const Operands& inputs,
                    std::span<const MutableTensorView> outputs) {
  const auto& rotary = op.As<ops::RotaryEmbedding>();
  const Shape& shape = inputs[0].GetShape();
  const auto [batch, heads, tokens, size, pairs, batch_step, token_step] =
      ResolveRotary(rotary, shape, ShapeByToken(inputs));
  const ElementReader data(inputs[0]);
  const ElementReader cosines(inputs[1]);
  const ElementReader sines(inputs[2]);
  const ElementWriter result(outputs[0]);
  for (int64_t head = 0; head < batch * heads * tokens; ++head) {
    const int64_t token = (shape.Rank() == 3 ? head / heads : head) % tokens;
    int64_t row = head / (heads * tokens) * batch_step + token * token_step;
    if (inputs.Has(kPositions)) {
      row = ElementReader(inputs[kPositions]).Integer(row);
      const int64_t rows = inputs[1].GetShape()[0];
      Require(row >= 0 && row < rows, "the position {} is out of range for a table of {}", row,
              rows);
    }
    for (int64_t pair = 0; pair < pairs; ++pair) {
      const int64_t a = head * size + (rotary.interleaved ? 2 * pair : pair);
      const int64_t b = a + (rotary.interleaved ? 1 : pairs);
      const double cosine = cosines.Real(row * pairs + pair);
      const double sine = sines.Real(row * pairs + pair);
      result.SetReal(a, data.Real(a) * cosine - data.Real(b) * sine);
      result.SetReal(b, data.Real(a) * sine + data.Real(b) * cosine);
    }
    for (int64_t index = head * size + 2 * pairs; index < (head + 1) * size; ++index) {
      result.SetReal(index, data.Real(index));
    }
  }
}

}  // namespace

RotaryGeometry ResolveRotary(const ops::RotaryEmbedding& rotary, const Shape& data,
                             const Shape& by_token) {
  const bool is_packed = data.Rank() == 3;
  Require(is_packed || data.Rank() == 4, "the data {} must have rank 3 or 4", data);
  Require(!is_packed || rotary.heads > 0, "the data {} needs a number of heads", data);
  const int64_t tokens = data[data.Rank() - 2];
  const int64_t size = is_packed ? PartOf(data[2], rotary.heads, "an axis") : data[3];
  Require(rotary.rotated >= 0 && (size == Shape::kUnknown || rotary.rotated <= size),
          "{} elements cannot be rotated in the heads of {}", rotary.rotated, data);
  const auto fits = [](int64_t part, int64_t whole) {
    return part == 1 || MayBeEqual(part, whole);
  };
  Require(fits(by_token[0], data[0]) && fits(by_token[1], tokens),
          "the positions or cosines {} are not those of the tokens in {}", by_token, data);
  return {.batch = data[0],
          .heads = is_packed ? rotary.heads : data[1],
          .tokens = tokens,
          .head_size = size,
          .pairs = PartOf(rotary.rotated > 0 ? rotary.rotated : size, 2, "a rotated size"),
          .batch_step = by_token[0] == 1 ? 0 : by_token[1],
          .token_step = by_token[1] == 1 ? 0 : 1};
}

const OperatorDefinition& ops::RotaryEmbedding::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "RotaryEmbedding",
                                                  .required_inputs = 3,
                                                  .max_inputs = 4,
                                                  .infer = InferRotary,
                                                  .evaluate = EvaluateRotary};
  return kDefinition;
}

}  // namespace tenon

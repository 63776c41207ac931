#include "base/arithmetic.h"
#include "base/strided_copy.h"
#include "ops/axes.h"
#include "ops/data_movement.h"
#include "ops/strided_walk.h"
#include "ops/validation.h"
#include "tenon/ops/movement.h"

namespace tenon {
namespace {

std::vector<TensorInfo> InferTile(const Operator& /*op*/, const Operands& inputs) {
  const TensorInfo& data = inputs[0].Info();
  RequireWholeTensorScale(data);
  const IntegerList repeats(inputs[1], "the repeats");
  if (!data.shape.HasRank()) {
    return {data};
  }
  repeats.RequireLength(data.shape.Rank());
  Shape shape = Shape::OfRank(data.shape.Rank());
  for (int axis = 0; repeats.IsKnown() && axis < shape.Rank(); ++axis) {
    Require(repeats[axis] >= 0, "it cannot repeat an axis {} times", repeats[axis]);
    if (data.shape[axis] != Shape::kUnknown) {
      shape[axis] = CheckedMultiply(data.shape[axis], repeats[axis]);
    }
  }
  return {WithShape(data, shape)};
}

/// Copies the data's innermost rows, each to every place where it belongs.
void EvaluateTile(const Operator& /*op*/, const Operands& inputs,
                  std::span<const MutableTensorView> outputs) {
  const Shape& data = inputs[0].GetShape();
  const Strides strides = DenseStrides(data);
  const int64_t length = data.Rank() > 0 ? data[data.Rank() - 1] : 1;
  Shape rows = outputs[0].GetShape();
  if (rows.Rank() > 0) {
    rows[rows.Rank() - 1] /= length;
  }
  StridedWalk walk(rows);
  for (int64_t left = rows.ElementCount(); left > 0; --left, walk.Next()) {
    int64_t source = 0;
    for (int axis = 0; axis + 1 < data.Rank(); ++axis) {
      source += walk.Position(axis) % data[axis] * strides[axis];
    }
    CopyDense(MutableElementAddress(outputs[0], walk.Offset() * length),
              ElementAddress(inputs[0], source), length * SizeOf(inputs[0].Type()));
  }
}

}  // namespace

const OperatorDefinition& ops::Tile::Definition() {
  static constexpr OperatorDefinition kDefinition = DefineMovement(
      {.name = "Tile", .required_inputs = 2, .max_inputs = 2, .shape_operands = 0b10}, InferTile,
      EvaluateTile);
  return kDefinition;
}

}  // namespace tenon

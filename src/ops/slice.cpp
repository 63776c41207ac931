#include <algorithm>
#include <cstdlib>

#include "ops/axes.h"
#include "ops/data_movement.h"
#include "ops/validation.h"
#include "tenon/backend/geometry.h"

namespace tenon {
namespace {

/// Narrows one axis of `range`, which covers all of it so far.
void SliceAxis(SliceRange& range, int axis, int64_t start, int64_t end, int64_t step) {
  Require(step != 0, "the step on axis {} is zero", axis);
  const int64_t size = range.shape[axis];
  if (size == Shape::kUnknown || size == 0) {
    return;
  }
  start = start < 0 ? start + size : start;
  end = end < 0 ? end + size : end;
  start = std::clamp<int64_t>(start, 0, step > 0 ? size : size - 1);
  end = std::clamp<int64_t>(end, step > 0 ? 0 : -1, step > 0 ? size : size - 1);
  // A longer step picks the same one element, and could overflow a stride.
  step = std::clamp(step, -size, size);
  const int64_t distance = step > 0 ? end - start : start - end;
  const int64_t count = distance > 0 ? (distance - 1) / std::abs(step) + 1 : 0;
  range.shape[axis] = count;
  range.starts[axis] = count > 0 ? start : 0;
  range.steps[axis] = count > 1 ? step : 1;
}

std::vector<TensorInfo> InferSlice(const Operator& /*op*/, const Operands& inputs) {
  RequireWholeTensorScale(inputs[0].Info());
  return {WithShape(inputs[0].Info(), ResolveSlice(inputs).shape)};
}

void EvaluateSlice(const Operator& /*op*/, const Operands& inputs,
                   std::span<const MutableTensorView> outputs) {
  const SliceRange range = ResolveSlice(inputs);
  Strides strides = DenseStrides(inputs[0].GetShape());
  int64_t first = 0;
  for (int axis = 0; axis < range.shape.Rank(); ++axis) {
    first += range.starts[axis] * strides[axis];
    strides[axis] *= range.steps[axis];
  }
  CopyToDense(ElementAddress(inputs[0], first), strides, outputs[0]);
}

}  // namespace

SliceRange ResolveSlice(const Operands& inputs) {
  const IntegerList starts(inputs[1], "the starts");
  const IntegerList ends(inputs[2], "the ends");
  ends.RequireLength(starts.Length());
  std::optional<IntegerList> steps;
  if (inputs.Has(3)) {
    IntegerList(inputs[3], "the axes").RequireLength(starts.Length());
  }
  if (inputs.Has(4)) {
    steps.emplace(inputs[4], "the steps").RequireLength(starts.Length());
  }

  SliceRange range{.shape = inputs[0].GetShape()};
  std::fill_n(range.steps.begin(), range.shape.Rank(), 1);
  const std::optional<AxisList> axes = ListedAxes(inputs, 3, range.shape, starts.Length());
  if (!axes) {
    range.shape = OnlyRankOf(range.shape);
    return range;
  }
  const bool is_known = starts.IsKnown() && ends.IsKnown() && (!steps || steps->IsKnown());
  for (int index = 0; index < axes->Count(); ++index) {
    const int axis = (*axes)[index];
    if (is_known) {
      SliceAxis(range, axis, starts[index], ends[index], steps ? (*steps)[index] : 1);
    } else {
      range.shape[axis] = Shape::kUnknown;
    }
  }
  return range;
}

const OperatorDefinition& ops::Slice::Definition() {
  static constexpr OperatorDefinition kDefinition = DefineMovement(
      {.name = "Slice", .required_inputs = 3, .max_inputs = 5, .shape_operands = 0b11110},
      InferSlice, EvaluateSlice);
  return kDefinition;
}

}  // namespace tenon

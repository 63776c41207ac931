#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "ops/axes.h"
#include "ops/data_movement.h"
#include "ops/elements.h"
#include "ops/strided_walk.h"
#include "ops/validation.h"
#include "tenon/backend/geometry.h"

namespace tenon {
namespace {

using ops::PadMode;

/// The positions that cropping leaves on an axis.
int64_t CountKept(int64_t size, int64_t before, int64_t after) {
  return CheckedAdd(size + std::min<int64_t>(before, 0), std::min<int64_t>(after, 0));
}

/// Maps a position that may lie outside [0, size) into it.
int64_t MapInside(PadMode mode, int64_t position, int64_t size) {
  const auto wrap = [&](int64_t period) { return (position % period + period) % period; };
  if (mode == PadMode::Edge || size == 1) {
    return std::clamp<int64_t>(position, 0, size - 1);
  }
  if (mode == PadMode::Wrap) {
    return wrap(size);
  }
  const int64_t repeated_edge = mode == PadMode::Symmetric ? 1 : 0;
  const int64_t period = 2 * (size - 1 + repeated_edge);
  const int64_t phase = wrap(period);
  return phase < size ? phase : period - repeated_edge - phase;
}

void CheckConstant(const TensorInfo& data, const TensorInfo& constant) {
  Require(constant.type == data.type &&
              (!constant.quantization || constant.quantization == data.quantization),
          "the constant is {} with {}, and the data {} with {}", constant.type,
          constant.quantization, data.type, data.quantization);
  Require(MayBeEqual(DimensionProduct(constant.shape, 0, constant.shape.Rank()), 1),
          "the constant must be one element, not {}", constant.shape);
}

std::vector<TensorInfo> InferPad(const Operator& op, const Operands& inputs) {
  const PadMode mode = op.As<ops::Pad>().mode;
  RequireEnumerator(mode, PadMode::Wrap, "padding mode");
  const TensorInfo& data = inputs[0].Info();
  RequireWholeTensorScale(data);
  if (inputs.Has(2)) {
    CheckConstant(data, inputs[2].Info());
  }
  const PadAmounts amounts = ResolvePad(inputs);
  for (int axis = 0; mode != PadMode::Constant && axis < data.shape.Rank(); ++axis) {
    Require(amounts.shape[axis] <= 0 ||
                CountKept(data.shape[axis], amounts.before[axis], amounts.after[axis]) > 0,
            "axis {} of {} has no elements to repeat", axis, data.shape);
  }
  return {WithShape(data, amounts.shape)};
}

void EvaluatePad(const Operator& op, const Operands& inputs,
                 std::span<const MutableTensorView> outputs) {
  const PadMode mode = op.As<ops::Pad>().mode;
  const Shape& shape = inputs[0].GetShape();
  const Strides strides = DenseStrides(shape);
  const PadAmounts amounts = ResolvePad(inputs);
  const ElementWriter writer(outputs[0]);
  const size_t element_size = SizeOf(inputs[0].Type());
  StridedWalk walk(amounts.shape);
  for (int64_t left = amounts.shape.ElementCount(); left > 0; --left, walk.Next()) {
    int64_t source = 0;
    for (int axis = 0; source >= 0 && axis < shape.Rank(); ++axis) {
      const int64_t position = PadSource(mode, walk.Position(axis), shape[axis],
                                         amounts.before[axis], amounts.after[axis]);
      source = position < 0 ? -1 : source + position * strides[axis];
    }
    if (source >= 0 || inputs.Has(2)) {
      std::memcpy(MutableElementAddress(outputs[0], walk.Offset()),
                  source >= 0 ? ElementAddress(inputs[0], source) : inputs[2].Data(), element_size);
    } else {
      writer.SetReal(walk.Offset(), 0);
    }
  }
}

}  // namespace

int64_t PadSource(PadMode mode, int64_t position, int64_t size, int64_t before, int64_t after) {
  if (mode == PadMode::Constant) {
    return position >= before && position < size + before ? position - before : -1;
  }
  const int64_t cropped = std::max<int64_t>(-before, 0);
  return cropped + MapInside(mode, position - before - cropped, CountKept(size, before, after));
}

PadAmounts ResolvePad(const Operands& inputs) {
  const IntegerList pads(inputs[1], "the pads");
  PadAmounts amounts{.shape = inputs[0].GetShape()};
  const std::optional<AxisList> axes = ListedAxes(inputs, 3, amounts.shape, amounts.shape.Rank());
  if (!axes) {
    return {.shape = OnlyRankOf(amounts.shape)};
  }
  pads.RequireLength(2 * axes->Count());
  for (int index = 0; index < axes->Count(); ++index) {
    const int axis = (*axes)[index];
    int64_t& size = amounts.shape[axis];
    if (!pads.IsKnown()) {
      size = Shape::kUnknown;
      continue;
    }
    const int64_t before = amounts.before[axis] = pads[index];
    const int64_t after = amounts.after[axis] = pads[axes->Count() + index];
    if (size != Shape::kUnknown) {
      const int64_t padded = CheckedAdd(CheckedAdd(size, before), after);
      Require(padded >= 0, "the pads {} and {} crop more than the {} elements of axis {}", before,
              after, size, axis);
      size = padded;
    }
  }
  return amounts;
}

const OperatorDefinition& ops::Pad::Definition() {
  static constexpr OperatorDefinition kDefinition = DefineMovement(
      {.name = "Pad", .required_inputs = 2, .max_inputs = 4, .shape_operands = 0b1010}, InferPad,
      EvaluatePad);
  return kDefinition;
}

}  // namespace tenon

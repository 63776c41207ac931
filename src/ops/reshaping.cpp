#include "tenon/ops/reshaping.h"

#include <algorithm>
#include <limits>

#include "base/arithmetic.h"
#include "base/strided_copy.h"
#include "ops/axes.h"
#include "ops/data_movement.h"
#include "ops/elements.h"
#include "ops/validation.h"
#include "tenon/ops/conversion.h"

namespace tenon {
namespace {

/// Scales follow their axis if it survives whole: the same length, with as many elements before it
/// or after it.
TensorInfo ReshapedInfo(const TensorInfo& input, const Shape& shape) {
  const Quantization& quantization = input.quantization;
  if (!quantization.IsPerAxis()) {
    return WithShape(input, shape);
  }
  const auto same = [](int64_t a, int64_t b) { return a == b && a > 0; };
  const int source = quantization.Axis();
  for (int axis = 0; input.shape.HasRank() && axis < shape.Rank(); ++axis) {
    if (shape[axis] == quantization.Count() &&
        (same(DimensionProduct(shape, 0, axis), DimensionProduct(input.shape, 0, source)) ||
         same(DimensionProduct(shape, axis + 1, shape.Rank()),
              DimensionProduct(input.shape, source + 1, input.shape.Rank())))) {
      return {input.type, shape, quantization.WithAxis(axis)};
    }
  }
  Fail(ErrorCode::Unsupported, "{} with {} cannot become {}; dequantize it first", input,
       quantization, shape);
}

void CopyBytes(const Operator& /*op*/, const Operands& inputs,
               std::span<const MutableTensorView> outputs) {
  CopyDense(outputs[0].MutableData(), inputs[0].Data(), outputs[0].Info().ByteSize());
}

constexpr OperatorDefinition DefineReshape(std::string_view name, int required_inputs,
                                           int max_inputs,
                                           decltype(OperatorDefinition::infer) infer) {
  return DefineMovement({.name = name,
                         .required_inputs = required_inputs,
                         .max_inputs = max_inputs,
                         .shape_operands = max_inputs > 1 ? 0b10U : 0U,
                         .is_reshape = true},
                        infer, CopyBytes);
}

/// Nothing is known but the rank, if that.
Shape OfRankIfKnown(int64_t rank) {
  return rank == Shape::kUnknown ? Shape::Unranked()
                                 : Shape::OfRank(std::min<int64_t>(rank, Shape::kMaxRank + 1));
}

Shape ResolveNewShape(const ops::Reshape& reshape, const Shape& input, const IntegerList& sizes) {
  Shape shape;
  // An unknown dimension that is copied is on both sides, so it cancels out of the element counts.
  Shape input_factors = input;
  int64_t product = 1;
  int rest = -1;
  for (int axis = 0; axis < sizes.Length(); ++axis) {
    int64_t size = sizes[axis];
    if (size == -1) {
      Require(rest < 0, "the new shape has more than one -1");
      rest = axis;
    } else if (size == 0 && reshape.zero_copies_dimension) {
      Require(!input.HasRank() || axis < input.Rank(), "{} has no dimension {} to copy", input,
              axis);
      size = input.HasRank() ? input[axis] : Shape::kUnknown;
      input_factors[axis] = size == Shape::kUnknown && input.HasRank() ? 1 : input_factors[axis];
    }
    shape.Append(size);
    product = size == Shape::kUnknown ? product : CheckedMultiply(product, size);
  }
  const int64_t count =
      input.HasRank() ? DimensionProduct(input_factors, 0, input.Rank()) : Shape::kUnknown;
  Require(rest < 0 || product != 0, "the -1 in the empty shape {} could be any size", shape);
  if (count == Shape::kUnknown) {
    return shape;
  }
  const bool fits = rest < 0 ? count == product : count % product == 0;
  Require(fits, "{} cannot be reshaped to {}", input, shape);
  if (rest >= 0) {
    shape[rest] = count / product;
  }
  return shape;
}

std::vector<TensorInfo> InferReshape(const Operator& op, const Operands& inputs) {
  const TensorInfo& input = inputs[0].Info();
  const IntegerList sizes(inputs[1], "the new shape");
  return {ReshapedInfo(input, sizes.IsKnown()
                                  ? ResolveNewShape(op.As<ops::Reshape>(), input.shape, sizes)
                                  : OfRankIfKnown(sizes.Length()))};
}

std::vector<TensorInfo> InferFlatten(const Operator& op, const Operands& inputs) {
  const TensorInfo& input = inputs[0].Info();
  const int given = op.As<ops::Flatten>().axis;
  if (!input.shape.HasRank()) {
    return {ReshapedInfo(input, {given == 0 ? 1 : Shape::kUnknown, Shape::kUnknown})};
  }
  const int rank = input.shape.Rank();
  const int axis = given == rank ? rank : NormalizeAxis(given, rank);
  return {ReshapedInfo(
      input, {DimensionProduct(input.shape, 0, axis), DimensionProduct(input.shape, axis, rank)})};
}

Shape SqueezeAll(const Shape& input) {
  if (!input.IsKnown()) {
    return Shape::Unranked();
  }
  Shape shape;
  for (const int64_t size : input) {
    if (size != 1) {
      shape.Append(size);
    }
  }
  return shape;
}

Shape SqueezeAxes(const Shape& input, const IntegerList& list) {
  if (!input.HasRank() || list.Length() == Shape::kUnknown) {
    return Shape::Unranked();
  }
  Require(list.Length() <= input.Rank(), "{} has fewer than {} axes", input, list.Length());
  if (!list.IsKnown()) {
    return OfRankIfKnown(input.Rank() - list.Length());
  }
  const AxisList axes(list, input.Rank());
  Shape shape;
  for (int axis = 0; axis < input.Rank(); ++axis) {
    if (axes.Contains(axis)) {
      Require(MayBeEqual(input[axis], 1), "axis {} of {} is not of size 1", axis, input);
    } else {
      shape.Append(input[axis]);
    }
  }
  return shape;
}

std::vector<TensorInfo> InferSqueeze(const Operator& /*op*/, const Operands& inputs) {
  const TensorInfo& input = inputs[0].Info();
  return {ReshapedInfo(input, inputs.Has(1) ? SqueezeAxes(input.shape, {inputs[1], "the axes"})
                                            : SqueezeAll(input.shape))};
}

std::vector<TensorInfo> InferUnsqueeze(const Operator& /*op*/, const Operands& inputs) {
  const TensorInfo& input = inputs[0].Info();
  const IntegerList list(inputs[1], "the axes");
  if (!input.shape.HasRank() || list.Length() == Shape::kUnknown) {
    return {ReshapedInfo(input, Shape::Unranked())};
  }
  Shape shape = OfRankIfKnown(CheckedAdd(list.Length(), input.shape.Rank()));
  if (list.IsKnown()) {
    const AxisList axes(list, shape.Rank());
    for (int axis = 0, source = 0; axis < shape.Rank(); ++axis) {
      shape[axis] = axes.Contains(axis) ? 1 : input.shape[source++];
    }
  }
  return {ReshapedInfo(input, shape)};
}

std::vector<TensorInfo> InferReinterpret(const Operator& op, const Operands& inputs) {
  const Encoding& encoding = op.As<ops::Reinterpret>().encoding;
  Require(SizeOf(encoding.type) == SizeOf(inputs[0].Type()), "{} and {} differ in width",
          inputs[0].Type(), encoding.type);
  return {{encoding.type, inputs[0].GetShape(), encoding.quantization}};
}

std::span<const int64_t> SelectedDimensions(const ops::Shape& op, const Shape& shape) {
  const int rank = shape.Rank();
  const auto clamp = [&](int axis) { return std::clamp(axis < 0 ? axis + rank : axis, 0, rank); };
  return {shape.begin() + clamp(op.begin),
          shape.begin() + std::max(clamp(op.begin), clamp(op.end))};
}

std::vector<TensorInfo> InferShape(const Operator& op, const Operands& inputs) {
  const auto& descriptor = op.As<ops::Shape>();
  RequireIndexType(descriptor.type, "the result");
  const Shape& shape = inputs[0].GetShape();
  const std::span<const int64_t> sizes = SelectedDimensions(descriptor, shape);
  for (const int64_t size : sizes) {
    Require(descriptor.type == DataType::Int64 || size <= std::numeric_limits<int32_t>::max(),
            "the dimension {} does not fit in an int32", size);
  }
  return {{descriptor.type, {shape.HasRank() ? std::ssize(sizes) : Shape::kUnknown}}};
}

void EvaluateShape(const Operator& op, const Operands& inputs,
                   std::span<const MutableTensorView> outputs) {
  const ElementWriter writer(outputs[0]);
  int64_t index = 0;
  for (const int64_t size : SelectedDimensions(op.As<ops::Shape>(), inputs[0].GetShape())) {
    writer.SetInteger(index++, size);
  }
}

std::vector<TensorInfo> InferRank(const Operator& op, const Operands& /*inputs*/) {
  RequireIndexType(op.As<ops::Rank>().type, "the result");
  return {{op.As<ops::Rank>().type, {}}};
}

void EvaluateRank(const Operator& /*op*/, const Operands& inputs,
                  std::span<const MutableTensorView> outputs) {
  ElementWriter(outputs[0]).SetInteger(0, inputs[0].GetShape().Rank());
}

}  // namespace

const OperatorDefinition& ops::Reshape::Definition() {
  static constexpr OperatorDefinition kDefinition = DefineReshape("Reshape", 2, 2, InferReshape);
  return kDefinition;
}

const OperatorDefinition& ops::Flatten::Definition() {
  static constexpr OperatorDefinition kDefinition = DefineReshape("Flatten", 1, 1, InferFlatten);
  return kDefinition;
}

const OperatorDefinition& ops::Squeeze::Definition() {
  static constexpr OperatorDefinition kDefinition = DefineReshape("Squeeze", 1, 2, InferSqueeze);
  return kDefinition;
}

const OperatorDefinition& ops::Unsqueeze::Definition() {
  static constexpr OperatorDefinition kDefinition =
      DefineReshape("Unsqueeze", 2, 2, InferUnsqueeze);
  return kDefinition;
}

const OperatorDefinition& ops::Reinterpret::Definition() {
  static constexpr OperatorDefinition kDefinition =
      DefineReshape("Reinterpret", 1, 1, InferReinterpret);
  return kDefinition;
}

const OperatorDefinition& ops::Shape::Definition() {
  static constexpr OperatorDefinition kDefinition =
      DefineMovement({.name = "Shape", .reads_data = false}, InferShape, EvaluateShape);
  return kDefinition;
}

const OperatorDefinition& ops::Rank::Definition() {
  static constexpr OperatorDefinition kDefinition =
      DefineMovement({.name = "Rank", .reads_data = false}, InferRank, EvaluateRank);
  return kDefinition;
}

}  // namespace tenon

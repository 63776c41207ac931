#include "tenon/ops/movement.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/limits.h"
#include "base/strided_copy.h"
#include "ops/axes.h"
#include "ops/broadcast.h"
#include "ops/data_movement.h"
#include "ops/validation.h"

namespace tenon {
namespace {

/// Scales along any other axis pass through unchanged.
void RequireNoScalesAlong(const TensorInfo& info, int axis) {
  if (info.quantization.Axis() == axis) {
    RequireWholeTensorScale(info);
  }
}

std::vector<TensorInfo> InferTranspose(const Operator& op, const Operands& inputs) {
  const auto& transpose = op.As<ops::Transpose>();
  TensorInfo input = inputs[0].Info();
  if (!input.shape.HasRank()) {
    RequireWholeTensorScale(input);
    if (transpose.permutation.empty()) {
      return {input};
    }
    input.shape = Shape::OfRank(static_cast<int>(transpose.permutation.size()));
  }
  const AxisList permutation = ResolvePermutation(transpose, input.shape.Rank());
  TensorInfo output = input;
  for (int axis = 0; axis < permutation.Count(); ++axis) {
    output.shape[axis] = input.shape[permutation[axis]];
    if (permutation[axis] == input.quantization.Axis()) {
      output.quantization = input.quantization.WithAxis(axis);
    }
  }
  return {output};
}

void EvaluateTranspose(const Operator& op, const Operands& inputs,
                       std::span<const MutableTensorView> outputs) {
  const Shape& shape = inputs[0].GetShape();
  const AxisList permutation = ResolvePermutation(op.As<ops::Transpose>(), shape.Rank());
  const Strides dense = DenseStrides(shape);
  Strides strides{};
  for (int axis = 0; axis < shape.Rank(); ++axis) {
    strides[axis] = dense[permutation[axis]];
  }
  CopyToDense(inputs[0].Data(), strides, outputs[0]);
}

/// Extends `joined` by one more part. One that adds nothing has no say in the other sizes.
void JoinShape(Shape& joined, const Shape& part, int joined_axis) {
  Require(part.Rank() == joined.Rank(), "its inputs have ranks {} and {}", joined.Rank(),
          part.Rank());
  if (part[joined_axis] == 0) {
    return;
  }
  for (int axis = 0; axis < joined.Rank(); ++axis) {
    if (axis != joined_axis) {
      Require(MayBeEqual(joined[axis], part[axis]),
              "the input {} has a size of {} on axis {}, where another has {}", part, part[axis],
              axis, joined[axis]);
      joined[axis] = std::max(joined[axis], part[axis]);
    } else if (joined[axis] == Shape::kUnknown || part[axis] == Shape::kUnknown) {
      joined[axis] = Shape::kUnknown;
    } else {
      joined[axis] = CheckedAdd(joined[axis], part[axis]);
    }
  }
}

std::vector<TensorInfo> InferConcat(const Operator& op, const Operands& inputs) {
  const TensorInfo& first = inputs[0].Info();
  int rank = -1;
  for (int slot = 0; slot < inputs.Count(); ++slot) {
    const TensorInfo& part = inputs[slot].Info();
    Require(part.type == first.type && part.quantization == first.quantization,
            "its inputs must have one encoding, not {} with {} and {} with {}", first.type,
            first.quantization, part.type, part.quantization);
    rank = part.shape.HasRank() ? part.shape.Rank() : rank;
  }
  if (rank < 0) {
    return {first};
  }
  const int axis = NormalizeAxis(op.As<ops::Concat>().axis, rank);
  RequireNoScalesAlong(first, axis);
  Shape joined = Shape::OfRank(rank);
  joined[axis] = 0;
  for (int slot = 0; slot < inputs.Count(); ++slot) {
    const Shape& part = inputs[slot].GetShape();
    JoinShape(joined, part.HasRank() ? part : Shape::OfRank(rank), axis);
  }
  return {WithShape(first, joined[axis] == 0 ? first.shape : joined)};
}

void EvaluateConcat(const Operator& op, const Operands& inputs,
                    std::span<const MutableTensorView> outputs) {
  const MutableTensorView& whole = outputs[0];
  const int axis = NormalizeAxis(op.As<ops::Concat>().axis, whole.GetShape().Rank());
  const Strides strides = DenseStrides(whole.GetShape());
  int64_t start = 0;
  for (int slot = 0; slot < inputs.Count(); ++slot) {
    const Shape& part = inputs[slot].GetShape();
    CopyStrided(part, SizeOf(whole.Type()), inputs[slot].Data(), DenseStrides(part),
                MutableElementAddress(whole, start * strides[axis]), strides);
    start += part[axis];
  }
}

void SplitBySizes(const IntegerList& sizes, int axis, int64_t length,
                  std::vector<TensorInfo>& parts) {
  int64_t total = 0;
  int64_t* rest = nullptr;
  for (int64_t index = 0; index < sizes.Length(); ++index) {
    int64_t& size = parts[index].shape[axis];
    size = sizes[index];
    if (size == -1 && rest == nullptr) {
      rest = &size;
    } else {
      Require(size >= 0, "a part has the size {}", size);
      total = CheckedAdd(total, size);
    }
  }
  if (length == Shape::kUnknown) {
    return;
  }
  Require(rest != nullptr ? total <= length : total == length,
          "the parts add up to {}, and the axis has a size of {}", total, length);
  if (rest != nullptr) {
    *rest = length - total;
  }
}

std::vector<TensorInfo> InferSplit(const Operator& op, const Operands& inputs) {
  const auto& split = op.As<ops::Split>();
  Require(split.count >= 1, "the number of parts is {}", split.count);
  RequireSupported(split.count <= kMaxLayerOperands, "more than {} parts are not supported",
                   kMaxLayerOperands);
  std::optional<IntegerList> sizes;
  if (inputs.Has(1)) {
    sizes.emplace(inputs[1], "the sizes").RequireLength(split.count);
  }
  const TensorInfo& input = inputs[0].Info();
  std::vector<TensorInfo> parts(split.count, input);
  if (!input.shape.HasRank()) {
    return parts;
  }
  const int axis = NormalizeAxis(split.axis, input.shape.Rank());
  RequireNoScalesAlong(input, axis);
  const int64_t length = input.shape[axis];
  if (sizes && sizes->IsKnown()) {
    SplitBySizes(*sizes, axis, length, parts);
    return parts;
  }
  int64_t left = length;
  for (TensorInfo& part : parts) {
    part.shape[axis] = Shape::kUnknown;
    if (!sizes && length != Shape::kUnknown) {
      part.shape[axis] = std::min(DivideRoundingUp(length, split.count), left);
      left -= part.shape[axis];
    }
  }
  return parts;
}

void EvaluateSplit(const Operator& op, const Operands& inputs,
                   std::span<const MutableTensorView> outputs) {
  const int axis = NormalizeAxis(op.As<ops::Split>().axis, inputs[0].GetShape().Rank());
  const Strides strides = DenseStrides(inputs[0].GetShape());
  int64_t start = 0;
  for (const MutableTensorView& part : outputs) {
    CopyToDense(ElementAddress(inputs[0], start * strides[axis]), strides, part);
    start += part.GetShape()[axis];
  }
}

std::vector<TensorInfo> InferExpand(const Operator& /*op*/, const Operands& inputs) {
  const TensorInfo& input = inputs[0].Info();
  RequireWholeTensorScale(input);
  const IntegerList sizes(inputs[1], "the shape");
  Shape target = sizes.Length() == Shape::kUnknown ? Shape::Unranked() : Shape();
  for (int64_t axis = 0; axis < sizes.Length(); ++axis) {
    if (sizes.IsKnown()) {
      Require(sizes[axis] >= 0, "the dimension {} is negative", sizes[axis]);
    }
    target.Append(sizes.IsKnown() ? sizes[axis] : Shape::kUnknown);
  }
  return {WithShape(input, BroadcastShapes(input.shape, target))};
}

void EvaluateExpand(const Operator& /*op*/, const Operands& inputs,
                    std::span<const MutableTensorView> outputs) {
  CopyToDense(inputs[0].Data(), BroadcastStrides(inputs[0].GetShape(), outputs[0].GetShape()),
              outputs[0]);
}

}  // namespace

const OperatorDefinition& ops::Transpose::Definition() {
  static constexpr OperatorDefinition kDefinition =
      DefineMovement({.name = "Transpose"}, InferTranspose, EvaluateTranspose);
  return kDefinition;
}

const OperatorDefinition& ops::Concat::Definition() {
  static constexpr OperatorDefinition kDefinition =
      DefineMovement({.name = "Concat", .max_inputs = OperatorDefinition::kAnyNumber}, InferConcat,
                     EvaluateConcat);
  return kDefinition;
}

const OperatorDefinition& ops::Split::Definition() {
  static constexpr OperatorDefinition kDefinition = DefineMovement(
      {.name = "Split", .max_inputs = 2, .shape_operands = 0b10}, InferSplit, EvaluateSplit);
  return kDefinition;
}

const OperatorDefinition& ops::Expand::Definition() {
  static constexpr OperatorDefinition kDefinition = DefineMovement(
      {.name = "Expand", .required_inputs = 2, .max_inputs = 2, .shape_operands = 0b10},
      InferExpand, EvaluateExpand);
  return kDefinition;
}

}  // namespace tenon

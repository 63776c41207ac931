#include "tenon/ops/indexing.h"

#include <algorithm>

#include "base/strided_copy.h"
#include "ops/axes.h"
#include "ops/data_movement.h"
#include "ops/pickers.h"
#include "ops/validation.h"

namespace tenon {
namespace {

using ops::ScatterFunction;

void CheckIndexed(const Operands& inputs) {
  RequireWholeTensorScale(inputs[0].Info());
  RequireIndexType(inputs[1].Type(), "the indices");
}

/// The first `batch_axes` sizes, which the data and the indices share.
Shape BatchShape(const Shape& data, const Shape& indices, int batch_axes) {
  Shape shape;
  for (int axis = 0; axis < batch_axes; ++axis) {
    Require(MayBeEqual(data[axis], indices[axis]), "the batch axes of {} and {} differ", data,
            indices);
    shape.Append(std::max(data[axis], indices[axis]));
  }
  return shape;
}

void AppendAxes(Shape& shape, const Shape& source, int begin, int end) {
  for (int axis = begin; axis < end; ++axis) {
    shape.Append(source[axis]);
  }
}

/// The shape of the elements that `GatherElements` picks.
Shape ElementsShape(const Operands& inputs, int axis) {
  CheckIndexed(inputs);
  const Shape& data = inputs[0].GetShape();
  const Shape& indices = inputs[1].GetShape();
  if (!data.HasRank() || !indices.HasRank()) {
    return indices;
  }
  Require(data.Rank() == indices.Rank(), "the indices {} must have the rank of the data {}",
          indices, data);
  axis = NormalizeAxis(axis, data.Rank());
  for (int other = 0; other < data.Rank(); ++other) {
    Require(other == axis || data[other] == Shape::kUnknown || indices[other] <= data[other],
            "the indices {} are larger than the data {}", indices, data);
  }
  return indices;
}

/// The shape of the slices that `GatherNd` picks.
Shape SlicesShape(const Operands& inputs, int batch_axes) {
  CheckIndexed(inputs);
  const Shape& data = inputs[0].GetShape();
  const Shape& indices = inputs[1].GetShape();
  Require(batch_axes >= 0 && (!indices.HasRank() || batch_axes < indices.Rank()),
          "the indices {} need {} batch axes and one more", indices, batch_axes);
  if (!data.HasRank() || !indices.HasRank() || indices[indices.Rank() - 1] == Shape::kUnknown) {
    return Shape::Unranked();
  }
  const int64_t depth = indices[indices.Rank() - 1];
  Require(depth <= data.Rank() - batch_axes, "positions of {} indices do not fit the data {}",
          depth, data);
  Shape shape = BatchShape(data, indices, batch_axes);
  AppendAxes(shape, indices, batch_axes, indices.Rank() - 1);
  AppendAxes(shape, data, batch_axes + static_cast<int>(depth), data.Rank());
  return shape;
}

std::vector<TensorInfo> InferScatter(ScatterFunction function, const Operands& inputs,
                                     const Shape& picked) {
  RequireEnumerator(function, ScatterFunction::Maximum, "scatter function");
  RequireOneEncoding(inputs[0].Info(), inputs[2].Info());
  const Shape& updates = inputs[2].GetShape();
  Require(
      !picked.HasRank() || !updates.HasRank() || std::ranges::equal(picked, updates, MayBeEqual),
      "the updates are {}, and the indices pick {}", updates, picked);
  return {inputs[0].Info()};
}

std::vector<TensorInfo> InferGather(const Operator& op, const Operands& inputs) {
  const auto& gather = op.As<ops::Gather>();
  const Shape& data = inputs[0].GetShape();
  const Shape& indices = inputs[1].GetShape();
  CheckIndexed(inputs);
  Require(gather.batch_axes >= 0, "the number of batch axes is {}", gather.batch_axes);
  if (!data.HasRank() || !indices.HasRank()) {
    return {WithShape(inputs[0].Info(), Shape::Unranked())};
  }
  const int gathered = NormalizeAxis(gather.axis, data.Rank());
  Require(gather.batch_axes <= std::min(gathered, indices.Rank()),
          "{} batch axes do not fit axis {} and indices {}", gather.batch_axes, gathered, indices);
  Shape shape = BatchShape(data, indices, gather.batch_axes);
  AppendAxes(shape, data, gather.batch_axes, gathered);
  AppendAxes(shape, indices, gather.batch_axes, indices.Rank());
  AppendAxes(shape, data, gathered + 1, data.Rank());
  return {WithShape(inputs[0].Info(), shape)};
}

std::vector<TensorInfo> InferGatherElements(const Operator& op, const Operands& inputs) {
  return {WithShape(inputs[0].Info(), ElementsShape(inputs, op.As<ops::GatherElements>().axis))};
}

std::vector<TensorInfo> InferGatherNd(const Operator& op, const Operands& inputs) {
  return {WithShape(inputs[0].Info(), SlicesShape(inputs, op.As<ops::GatherNd>().batch_axes))};
}

std::vector<TensorInfo> InferScatterElements(const Operator& op, const Operands& inputs) {
  const auto& scatter = op.As<ops::ScatterElements>();
  return InferScatter(scatter.function, inputs, ElementsShape(inputs, scatter.axis));
}

std::vector<TensorInfo> InferScatterNd(const Operator& op, const Operands& inputs) {
  return InferScatter(op.As<ops::ScatterNd>().function, inputs, SlicesShape(inputs, 0));
}

void EvaluateGather(const Operator& op, const Operands& inputs,
                    std::span<const MutableTensorView> outputs) {
  const auto gather_with = [&](const auto& picker) {
    const double cycles = 4 + static_cast<double>(picker.SliceBytes()) / 4;
    ForEachPiece(0, picker.Count(), cycles, [&](int64_t begin, int64_t end) {
      picker.Gather(ElementAddress(inputs[0], 0), inputs[1].Data(),
                    MutableElementAddress(outputs[0], 0), begin, end);
    });
  };
  op.Is<ops::Gather>()
      ? gather_with(AxisPicker(op.As<ops::Gather>(), inputs[0].Info(), inputs[1].Info()))
      : gather_with(Picker(op, inputs[0].Info(), inputs[1].Info()));
}

void EvaluateScatter(const Operator& op, const Operands& inputs,
                     std::span<const MutableTensorView> outputs) {
  std::byte* output = MutableElementAddress(outputs[0], 0);
  CopyDense(output, inputs[0].Data(), outputs[0].Info().ByteSize());
  const Scatterer scatterer(op, inputs[0].Info(), inputs[1].Info());
  scatterer.Run(inputs[1].Data(), ElementAddress(inputs[2], 0),
                [&](const std::byte* updates, std::span<const int64_t> offsets) {
                  scatterer.Apply(updates, offsets, output);
                });
}

}  // namespace

const OperatorDefinition& ops::Gather::Definition() {
  static constexpr OperatorDefinition kDefinition = DefineMovement(
      {.name = "Gather", .required_inputs = 2, .max_inputs = 2}, InferGather, EvaluateGather);
  return kDefinition;
}

const OperatorDefinition& ops::GatherElements::Definition() {
  static constexpr OperatorDefinition kDefinition =
      DefineMovement({.name = "GatherElements", .required_inputs = 2, .max_inputs = 2},
                     InferGatherElements, EvaluateGather);
  return kDefinition;
}

const OperatorDefinition& ops::GatherNd::Definition() {
  static constexpr OperatorDefinition kDefinition = DefineMovement(
      {.name = "GatherNd", .required_inputs = 2, .max_inputs = 2}, InferGatherNd, EvaluateGather);
  return kDefinition;
}

const OperatorDefinition& ops::ScatterElements::Definition() {
  static constexpr OperatorDefinition kDefinition =
      DefineMovement({.name = "ScatterElements", .required_inputs = 3, .max_inputs = 3},
                     InferScatterElements, EvaluateScatter);
  return kDefinition;
}

const OperatorDefinition& ops::ScatterNd::Definition() {
  static constexpr OperatorDefinition kDefinition =
      DefineMovement({.name = "ScatterNd", .required_inputs = 3, .max_inputs = 3}, InferScatterNd,
                     EvaluateScatter);
  return kDefinition;
}

}  // namespace tenon

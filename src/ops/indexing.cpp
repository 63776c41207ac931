// Each gather and its scatter pair the same elements: one visit function serves both.
#include "tenon/ops/indexing.h"

#include <algorithm>
#include <utility>

#include "base/strided_copy.h"
#include "ops/axes.h"
#include "ops/binary.h"
#include "ops/data_movement.h"
#include "ops/elements.h"
#include "ops/strided_walk.h"
#include "ops/validation.h"

namespace tenon {
namespace {

using ops::ScatterFunction;

void CheckIndexed(const Operands& inputs) {
  RequireWholeTensorScale(inputs[0].Info());
  RequireIndexType(inputs[1].Type(), "the indices");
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
  Shape shape(std::span(indices.begin(), indices.end() - 1));
  for (int axis = 0; axis < batch_axes; ++axis) {
    Require(MayBeEqual(data[axis], indices[axis]), "the batch axes of {} and {} differ", data,
            indices);
  }
  for (int axis = batch_axes + static_cast<int>(depth); axis < data.Rank(); ++axis) {
    shape.Append(data[axis]);
  }
  return shape;
}

/// Calls `visit(picked, in_data, 1)` for each element that the indices pick.
template <class Visit>
void VisitElements(const Operands& inputs, int axis, const Visit& visit) {
  const Shape& data = inputs[0].GetShape();
  axis = NormalizeAxis(axis, data.Rank());
  Strides strides = DenseStrides(data);
  const int64_t stride = std::exchange(strides[axis], 0);
  const ElementReader indices(inputs[1]);
  StridedWalk walk(inputs[1].GetShape(), strides);
  const int64_t count = inputs[1].GetShape().ElementCount();
  for (int64_t picked = 0; picked < count; ++picked, walk.Next()) {
    visit(picked, walk.Offset() + ResolveIndex(indices.Integer(picked), data[axis]) * stride, 1);
  }
}

/// Calls `visit(picked, in_data, length)` for each slice that the indices pick.
template <class Visit>
void VisitSlices(const Operands& inputs, int batch_axes, const Visit& visit) {
  const Shape& data = inputs[0].GetShape();
  const Shape& shape = inputs[1].GetShape();
  const int depth = static_cast<int>(shape[shape.Rank() - 1]);
  const int64_t length = DimensionProduct(data, batch_axes + depth, data.Rank());
  const int64_t slices_in_batch = DimensionProduct(shape, batch_axes, shape.Rank() - 1);
  const int64_t slices = DimensionProduct(shape, 0, shape.Rank() - 1);
  const ElementReader indices(inputs[1]);
  for (int64_t slice = 0; slice < slices; ++slice) {
    int64_t position = slice / slices_in_batch;
    for (int axis = 0; axis < depth; ++axis) {
      const int64_t size = data[batch_axes + axis];
      position = position * size + ResolveIndex(indices.Integer(slice * depth + axis), size);
    }
    visit(slice * length, position * length, length);
  }
}

auto Gatherer(const TensorView& data, const MutableTensorView& output) {
  return [&data, &output](int64_t picked, int64_t in_data, int64_t length) {
    CopyDense(MutableElementAddress(output, picked), ElementAddress(data, in_data),
              length * SizeOf(data.Type()));
  };
}

/// Starts the output as a copy of the data, and applies updates to it.
class Scatterer {
 public:
  Scatterer(ScatterFunction function, const Operands& inputs, const MutableTensorView& output)
      : function_(function), updates_(inputs[2]), output_(output) {
    CopyDense(output.MutableData(), inputs[0].Data(), output.Info().ByteSize());
  }

  void operator()(int64_t picked, int64_t in_data, int64_t length) const {
    if (function_ == ScatterFunction::Replace) {
      CopyDense(MutableElementAddress(output_, in_data), ElementAddress(updates_, picked),
                length * SizeOf(output_.Type()));
      return;
    }
    using enum ops::BinaryFunction;
    constexpr std::array kFunctions = {Add, Multiply, Minimum, Maximum};
    const ops::BinaryFunction combine = kFunctions.at(static_cast<size_t>(function_) - 1);
    const ElementReader old(output_);
    const ElementReader update(updates_);
    const ElementWriter writer(output_);
    for (int64_t i = in_data, j = picked; j < picked + length; ++i, ++j) {
      if (IsExact(output_.Info())) {
        writer.SetInteger(
            i, ApplyToIntegers(combine, old.Integer(i), update.Integer(j), output_.Type()));
      } else {
        writer.SetReal(i, ApplyToReals(combine, old.Real(i), update.Real(j)));
      }
    }
  }

 private:
  ScatterFunction function_;
  const TensorView& updates_;
  const MutableTensorView& output_;
};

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

using Outputs = std::span<const MutableTensorView>;

std::vector<TensorInfo> InferGatherElements(const Operator& op, const Operands& inputs) {
  return {WithShape(inputs[0].Info(), ElementsShape(inputs, op.As<ops::GatherElements>().axis))};
}

void EvaluateGatherElements(const Operator& op, const Operands& inputs, Outputs outputs) {
  VisitElements(inputs, op.As<ops::GatherElements>().axis, Gatherer(inputs[0], outputs[0]));
}

std::vector<TensorInfo> InferGatherNd(const Operator& op, const Operands& inputs) {
  return {WithShape(inputs[0].Info(), SlicesShape(inputs, op.As<ops::GatherNd>().batch_axes))};
}

void EvaluateGatherNd(const Operator& op, const Operands& inputs, Outputs outputs) {
  VisitSlices(inputs, op.As<ops::GatherNd>().batch_axes, Gatherer(inputs[0], outputs[0]));
}

std::vector<TensorInfo> InferScatterElements(const Operator& op, const Operands& inputs) {
  const auto& scatter = op.As<ops::ScatterElements>();
  return InferScatter(scatter.function, inputs, ElementsShape(inputs, scatter.axis));
}

void EvaluateScatterElements(const Operator& op, const Operands& inputs, Outputs outputs) {
  const auto& scatter = op.As<ops::ScatterElements>();
  VisitElements(inputs, scatter.axis, Scatterer(scatter.function, inputs, outputs[0]));
}

std::vector<TensorInfo> InferScatterNd(const Operator& op, const Operands& inputs) {
  return InferScatter(op.As<ops::ScatterNd>().function, inputs, SlicesShape(inputs, 0));
}

void EvaluateScatterNd(const Operator& op, const Operands& inputs, Outputs outputs) {
  VisitSlices(inputs, 0, Scatterer(op.As<ops::ScatterNd>().function, inputs, outputs[0]));
}

}  // namespace

const OperatorDefinition& ops::GatherElements::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "GatherElements",
                                                  .required_inputs = 2,
                                                  .max_inputs = 2,
                                                  .infer = InferGatherElements,
                                                  .evaluate = EvaluateGatherElements,
                                                  .count_operations = CountNoOperations};
  return kDefinition;
}

const OperatorDefinition& ops::GatherNd::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "GatherNd",
                                                  .required_inputs = 2,
                                                  .max_inputs = 2,
                                                  .infer = InferGatherNd,
                                                  .evaluate = EvaluateGatherNd,
                                                  .count_operations = CountNoOperations};
  return kDefinition;
}

const OperatorDefinition& ops::ScatterElements::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "ScatterElements",
                                                  .required_inputs = 3,
                                                  .max_inputs = 3,
                                                  .infer = InferScatterElements,
                                                  .evaluate = EvaluateScatterElements,
                                                  .count_operations = CountNoOperations};
  return kDefinition;
}

const OperatorDefinition& ops::ScatterNd::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "ScatterNd",
                                                  .required_inputs = 3,
                                                  .max_inputs = 3,
                                                  .infer = InferScatterNd,
                                                  .evaluate = EvaluateScatterNd,
                                                  .count_operations = CountNoOperations};
  return kDefinition;
}

}  // namespace tenon

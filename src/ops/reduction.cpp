#include "tenon/ops/reduction.h"

#include <limits>

#include "base/strided_copy.h"
#include "ops/arg_search.h"
#include "ops/axes.h"
#include "ops/generic_reducer.h"
#include "ops/validation.h"

namespace tenon {
namespace {

using ops::ReduceFunction;

/// In the order of the enumeration.
constexpr auto kReduceNames = std::to_array<std::string_view>(
    {"ReduceSum", "ReduceMean", "ReduceProduct", "ReduceMinimum", "ReduceMaximum"});

Shape WithoutAxes(const Shape& input, AxisSet reduced, bool keep_axes) {
  Shape shape;
  for (int axis = 0; axis < input.Rank(); ++axis) {
    if (!reduced[axis] || keep_axes) {
      shape.Append(reduced[axis] ? 1 : input[axis]);
    }
  }
  return shape;
}

Shape ReducedShape(const ops::Reduce& reduce, const Operands& inputs) {
  Shape input = inputs[0].GetShape();
  const int64_t listed = inputs.Has(1) ? IntegerList(inputs[1], "the axes").Length() : 0;
  if (!input.HasRank()) {
    const bool reduces_all = !inputs.Has(1) || (listed == 0 && reduce.empty_means_all);
    return reduces_all && !reduce.keep_axes ? Shape() : input;
  }
  if (const std::optional<AxisSet> axes = ResolveReducedAxes(reduce, inputs)) {
    return WithoutAxes(input, *axes, reduce.keep_axes);
  }
  if (!reduce.keep_axes) {
    // A longer list may name an axis twice.
    return listed == 1 ? Shape::OfRank(input.Rank() - 1) : Shape::Unranked();
  }
  for (int axis = 0; axis < input.Rank(); ++axis) {
    input[axis] = input[axis] == 1 ? 1 : Shape::kUnknown;
  }
  return input;
}

std::vector<TensorInfo> InferReduce(const Operator& op, const Operands& inputs) {
  const auto& reduce = op.As<ops::Reduce>();
  RequireEnumerator(reduce.function, ReduceFunction::Maximum, "reduction");
  const TensorInfo& input = inputs[0].Info();
  RequireWholeTensorScale(input);
  if (!IsExtremum(reduce.function)) {
    RequireNumbers(input);
  }
  return {WithShape(input, ReducedShape(reduce, inputs))};
}

void EvaluateReduce(const Operator& op, const Operands& inputs,
                    std::span<const MutableTensorView> outputs) {
  const auto& reduce = op.As<ops::Reduce>();
  const TensorView& data = inputs[0];
  const ReducedSplit split(data.GetShape(), ResolveReducedAxes(reduce, inputs).value());
  std::optional<Tensor> gathered;
  if (split.is_scattered) {
    CopyStrided(split.shape, SizeOf(data.Type()), data.Data(), split.strides,
                gathered.emplace(TensorInfo{data.Type(), split.shape}).MutableView().MutableData(),
                DenseStrides(split.shape));
  }
  GenericReducer(data.Info(), outputs[0].Info())
      .Run({.function = reduce.function,
            .input = gathered ? gathered->Data() : data.Data(),
            .rows = 1,
            .row_stride = 0,
            .columns = split.length,
            .column_stride = split.inner,
            .channels = split.inner,
            .output = outputs[0].MutableData(),
            .windows = split.outer,
            .input_step = split.length * split.inner,
            .output_step = split.inner},
           split.length);
}

int64_t CountInputElements(const Operator& /*op*/, const Operands& inputs,
                           std::span<const TensorInfo> /*outputs*/) {
  return inputs[0].GetShape().ElementCount();
}

std::string DescribeReduce(const Operator& op) {
  return std::string(EntryFor(kReduceNames, op.As<ops::Reduce>().function));
}

std::vector<TensorInfo> InferArgReduce(const Operator& op, const Operands& inputs) {
  const auto& reduce = op.As<ops::ArgReduce>();
  RequireIndexType(reduce.type, "the result");
  RequireWholeTensorScale(inputs[0].Info());
  const Shape& shape = inputs[0].GetShape();
  if (!shape.HasRank()) {
    return {{reduce.type, shape}};
  }
  const int axis = NormalizeAxis(reduce.axis, shape.Rank());
  Require(shape[axis] != 0, "axis {} of {} has no element to choose", axis, shape);
  Require(reduce.type == DataType::Int64 || shape[axis] <= std::numeric_limits<int32_t>::max(),
          "the indices of {} elements do not fit in an int32", shape[axis]);
  return {{reduce.type, WithoutAxes(shape, AxisSet().set(axis), reduce.keep_axis)}};
}

void EvaluateArgReduce(const Operator& op, const Operands& inputs,
                       std::span<const MutableTensorView> outputs) {
  const ArgSearch search(op.As<ops::ArgReduce>(), inputs[0].Info());
  search.Run(outputs[0].MutableData(), 0, outputs[0].GetShape().ElementCount(),
             [&](ElementRun starts, int64_t* positions) {
               search.Find(inputs[0].Data(), starts, positions);
             });
}

std::string DescribeArgReduce(const Operator& op) {
  return op.As<ops::ArgReduce>().smallest ? "ArgMin" : "ArgMax";
}

}  // namespace

const OperatorDefinition& ops::Reduce::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "Reduce",
                                                  .max_inputs = 2,
                                                  .shape_operands = 0b10,
                                                  .can_requantize = true,
                                                  .infer = InferReduce,
                                                  .evaluate = EvaluateReduce,
                                                  .count_operations = CountInputElements,
                                                  .describe = DescribeReduce};
  return kDefinition;
}

const OperatorDefinition& ops::ArgReduce::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "ArgReduce",
                                                  .infer = InferArgReduce,
                                                  .evaluate = EvaluateArgReduce,
                                                  .count_operations = CountInputElements,
                                                  .describe = DescribeArgReduce};
  return kDefinition;
}

}  // namespace tenon

// Reductions and softmax.
#include <algorithm>

#include "formats/tflite/int16_functions.h"
#include "formats/tflite/positions.h"
#include "tenon/ops/conversion.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/reshaping.h"

namespace tenon::tflite {
namespace {

using ops::ReduceFunction;

/// Input 1, in which TFLite lets an axis appear more than once.
const Value* ReadAxes(Node& node) {
  const Value* given = node.Input(1);
  if (given->GetConstant() == nullptr || !ShapeOf(node.Input(0)).HasRank()) {
    return node.AsVector(given);
  }
  const int rank = RankOf(node.Input(0));
  std::vector<int64_t> axes;
  for (const int64_t axis : ConstantIntegers(given, "axes")) {
    if (rank > 0 && std::ranges::count(axes, ResolveAxis(axis, rank)) == 0) {
      axes.push_back(ResolveAxis(axis, rank));
    }
  }
  return node.Integers(axes);
}

template <ReduceFunction Function>
Values ReadReduce(Node& node) {
  constexpr Field<bool> kKeepDimensions{0};
  ops::Reduce op{.function = Function, .keep_axes = node.Option(kKeepDimensions)};
  // The sum of booleans is whether any holds, and their product whether all do.
  if (TypeOf(node.Input(0)) == DataType::Bool && Function == ReduceFunction::Sum) {
    op.function = ReduceFunction::Maximum;
  } else if (TypeOf(node.Input(0)) == DataType::Bool && Function == ReduceFunction::Product) {
    op.function = ReduceFunction::Minimum;
  }
  return {node.Compute(op, {node.Input(0), ReadAxes(node)})};
}

template <ReduceFunction Function>
Values ReadLogicalReduce(Node& node) {
  Require(TypeOf(node.Input(0)) == DataType::Bool, "the data is {}, and must be bool",
          TypeOf(node.Input(0)));
  return ReadReduce<Function>(node);
}

template <bool Smallest>
Values ReadArgReduce(Node& node) {
  constexpr int kOutputType = 0;
  node.Ignore(kOutputType);  // It repeats the type of the output.
  const Value* x = node.Input(0);
  ops::ArgReduce op{.smallest = Smallest, .axis = 1, .type = node.OutputEncoding().type};
  if (node.Input(1)->GetConstant() != nullptr) {
    const int rank = ShapeOf(x).HasRank() ? RankOf(x) : Shape::kMaxRank;
    const int64_t axis = ConstantInteger(node.Input(1), "axis");
    ResolveAxis(axis, rank);
    op.axis = static_cast<int>(axis);
    return {node.Add(op, {x})};
  }
  const AxisView view = ViewAround(node, x, node.IntegerInput(1));
  const Value* axes = node.Count(node.Integers({RankOf(x) - 1}));
  const Value* kept = Choose(node, node.Compare(ops::Relation::Less, axes, view.axis), axes,
                             node.Binary(ops::BinaryFunction::Add, axes, 1));
  const Value* shape = node.Add(ops::Gather{}, {Sizes(node, x), kept});
  return {node.Add(ops::Reshape{}, {node.Add(op, {view.data}), shape})};
}

Values ReadSoftmax(Node& node) {
  constexpr Field<float> kBeta{0};
  const ops::Softmax op{.beta = node.Option(kBeta)};
  const Value* interpolated = SoftmaxInt16(node, op.beta);
  return {interpolated != nullptr ? interpolated : node.Compute(op, {node.Input(0)})};
}

Values ReadLogSoftmax(Node& node) {
  return {node.Compute(ops::Softmax{.logarithm = true}, {node.Input(0)})};
}

Values ReadL2Normalization(Node& node) {
  using enum ops::BinaryFunction;
  constexpr int kActivation = 0;
  constexpr double kLeastNorm = 1e-6;
  const Value* x = node.Input(0);
  const bool is_quantized = static_cast<bool>(x->Info().quantization);
  x = is_quantized ? node.Add(ops::Dequantize{}, {x}) : x;
  RequireSupported(TypeOf(x) == DataType::Float32, "data of {} is not supported", TypeOf(x));
  const Value* sum = node.Reduce(ReduceFunction::Sum, node.Binary(Multiply, x, x), {-1});
  const Value* norm = node.Binary(Maximum, node.Unary(ops::UnaryFunction::Sqrt, sum), kLeastNorm);
  const Value* y = node.Activate(node.Binary(Divide, x, norm), kActivation);
  return {is_quantized ? node.Add(ops::Quantize{node.OutputEncoding()}, {y}) : y};
}

constexpr Translation kTranslations[] = {
    {"ARG_MAX", ReadArgReduce<false>, OptionsType::ArgMax},
    {"ARG_MIN", ReadArgReduce<true>, OptionsType::ArgMin},
    {"L2_NORMALIZATION", ReadL2Normalization, OptionsType::L2Norm},
    {"LOG_SOFTMAX", ReadLogSoftmax},
    {"MEAN", ReadReduce<ReduceFunction::Mean>, OptionsType::Reducer},
    {"REDUCE_ALL", ReadLogicalReduce<ReduceFunction::Minimum>, OptionsType::Reducer},
    {"REDUCE_ANY", ReadLogicalReduce<ReduceFunction::Maximum>, OptionsType::Reducer},
    {"REDUCE_MAX", ReadReduce<ReduceFunction::Maximum>, OptionsType::Reducer},
    {"REDUCE_MIN", ReadReduce<ReduceFunction::Minimum>, OptionsType::Reducer},
    {"REDUCE_PROD", ReadReduce<ReduceFunction::Product>, OptionsType::Reducer},
    {"SOFTMAX", ReadSoftmax, OptionsType::Softmax},
    {"SUM", ReadReduce<ReduceFunction::Sum>, OptionsType::Reducer},
};

}  // namespace

std::span<const Translation> ReductionOperators() {
  return kTranslations;
}

}  // namespace tenon::tflite

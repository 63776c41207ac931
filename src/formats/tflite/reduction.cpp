// Reductions and softmax.
#include <algorithm>

#include "formats/tflite/int16_functions.h"
#include "formats/tflite/node.h"
#include "formats/tflite/positions.h"
#include "tenon/ops/conversion.h"

namespace tenon::tflite {
namespace {

using ops::ReduceFunction;

/// Input 1, in which TFLite lets an axis appear more than once.
Term ReadAxes(Node& node) {
  const Term given = node.Input(1);
  if (given->GetConstant() == nullptr || !ShapeOf(node.Input(0)).HasRank()) {
    return given.AsVector();
  }
  const int rank = RankOf(node.Input(0));
  std::vector<int64_t> axes;
  for (const int64_t axis : ConstantIntegers(given, "axes")) {
    if (rank > 0 && std::ranges::count(axes, NormalizeAxis(axis, rank)) == 0) {
      axes.push_back(NormalizeAxis(axis, rank));
    }
  }
  return node.Integers(axes);
}

template <ReduceFunction Function>
Values ReadReduce(Node& node) {
  constexpr Field<bool> kKeepDimensions{0};
  ops::Reduce op{.function = Function, .keep_axes = node.Option(kKeepDimensions)};
  // The sum of booleans is whether any holds, and their product whether all do.
  if (node.Input(0).Type() == DataType::Bool && Function == ReduceFunction::Sum) {
    op.function = ReduceFunction::Maximum;
  } else if (node.Input(0).Type() == DataType::Bool && Function == ReduceFunction::Product) {
    op.function = ReduceFunction::Minimum;
  }
  return {node.Compute(op, {node.Input(0), ReadAxes(node)})};
}

template <ReduceFunction Function>
Values ReadLogicalReduce(Node& node) {
  Require(node.Input(0).Type() == DataType::Bool, "the data is {}, and must be bool",
          node.Input(0).Type());
  return ReadReduce<Function>(node);
}

template <bool Smallest>
Values ReadArgReduce(Node& node) {
  constexpr int kOutputType = 0;
  node.Ignore(kOutputType);  // It repeats the type of the output.
  const Term x = node.Input(0);
  ops::ArgReduce op{.smallest = Smallest, .axis = 1, .type = node.OutputEncoding().type};
  if (node.Input(1)->GetConstant() != nullptr) {
    const int rank = ShapeOf(x).HasRank() ? RankOf(x) : Shape::kMaxRank;
    const int64_t axis = ConstantInteger(node.Input(1), "axis");
    NormalizeAxis(axis, rank);
    op.axis = static_cast<int>(axis);
    return {x.Apply(op)};
  }
  const AxisView view = ViewAround(x, node.IntegerInput(1));
  const Term axes = node.Integers({RankOf(x) - 1}).Count();
  const Term kept = axes.Is(ops::Relation::Less, view.axis).Select(axes, axes + 1);
  const Term shape = x.Sizes().Gather(0, kept);
  return {view.data.Apply(op).Reshape({shape})};
}

Values ReadSoftmax(Node& node) {
  constexpr Field<float> kBeta{0};
  const ops::Softmax op{.beta = node.Option(kBeta)};
  const Term interpolated = SoftmaxInt16(node, op.beta);
  return {interpolated != nullptr ? interpolated : node.Compute(op, {node.Input(0)})};
}

Values ReadLogSoftmax(Node& node) {
  return {node.Compute(ops::Softmax{.logarithm = true}, {node.Input(0)})};
}

Values ReadL2Normalization(Node& node) {
  constexpr int kActivation = 0;
  constexpr double kLeastNorm = 1e-6;
  const bool is_quantized = static_cast<bool>(node.Input(0)->Info().quantization);
  const Term x = node.Input(0).Dequantized();
  RequireSupported(x.Type() == DataType::Float32, "data of {} is not supported", x.Type());
  const Term sum = (x * x).Reduce(ReduceFunction::Sum, {-1});
  const Term norm = sum.Apply(ops::UnaryFunction::Sqrt).AtLeast(kLeastNorm);
  const Term y = node.Activate(x / norm, kActivation);
  return {is_quantized ? y.Apply(ops::Quantize{node.OutputEncoding()}) : y};
}

constexpr Translation kReductionTable[] = {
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

constexpr Translations kReductionOperators = kReductionTable;

}  // namespace tenon::tflite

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
  const auto [keep_axes] = node.Options<bool>();
  ops::Reduce op{.function = Function, .keep_axes = keep_axes};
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
  node.Ignore(0);  // The option repeats the type of the output.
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
  const Term kept = axes.Is(Less, view.axis).Select(axes, axes + 1);
  const Term shape = x.Sizes().Gather(0, kept);
  return {view.data.Apply(op).Reshape({shape})};
}

Values ReadSoftmax(Node& node) {
  const auto [beta] = node.Options<float>();
  const ops::Softmax op{.beta = beta};
  const Term interpolated = SoftmaxInt16(node, op.beta);
  return {interpolated != nullptr ? interpolated : node.Compute(op, {node.Input(0)})};
}

Values ReadLogSoftmax(Node& node) {
  return {node.Compute(ops::Softmax{.logarithm = true}, {node.Input(0)})};
}

Values ReadL2Normalization(Node& node) {
  constexpr double kLeastNorm = 1e-6;
  const auto [activation] = node.Options<Activation>();
  const bool is_quantized = static_cast<bool>(node.Input(0)->Info().quantization);
  const Term x = node.Input(0).Dequantized();
  RequireSupported(x.Type() == DataType::Float32, "data of {} is not supported", x.Type());
  const Term sum = (x * x).Reduce(ReduceFunction::Sum, {-1});
  const Term norm = sum.Apply(Sqrt).AtLeast(kLeastNorm);
  const Term y = Activate(x / norm, activation);
  return {is_quantized ? y.Apply(ops::Quantize{node.OutputEncoding()}) : y};
}

constexpr OptionsTag kReducerOptions{27};

constexpr Translation kReductionTable[] = {
    {"ARG_MAX", ReadArgReduce<false>, OptionsTag{40}},
    {"ARG_MIN", ReadArgReduce<true>, OptionsTag{57}},
    {"L2_NORMALIZATION", ReadL2Normalization, OptionsTag{12}},
    {"LOG_SOFTMAX", ReadLogSoftmax},
    {"MEAN", ReadReduce<ReduceFunction::Mean>, kReducerOptions},
    {"REDUCE_ALL", ReadLogicalReduce<ReduceFunction::Minimum>, kReducerOptions},
    {"REDUCE_ANY", ReadLogicalReduce<ReduceFunction::Maximum>, kReducerOptions},
    {"REDUCE_MAX", ReadReduce<ReduceFunction::Maximum>, kReducerOptions},
    {"REDUCE_MIN", ReadReduce<ReduceFunction::Minimum>, kReducerOptions},
    {"REDUCE_PROD", ReadReduce<ReduceFunction::Product>, kReducerOptions},
    {"SOFTMAX", ReadSoftmax, OptionsTag{9}},
    {"SUM", ReadReduce<ReduceFunction::Sum>, kReducerOptions},
};

}  // namespace

constexpr Translations kReductionOperators = kReductionTable;

}  // namespace tenon::tflite

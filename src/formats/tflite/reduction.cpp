// Reductions and softmax.
#include <algorithm>

#include "formats/tflite/node.h"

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
  const ops::Reduce op{.function = Function, .keep_axes = node.Option(kKeepDimensions)};
  return {node.Compute(op, {node.Input(0), ReadAxes(node)})};
}

template <bool Smallest>
Values ReadArgReduce(Node& node) {
  constexpr int kOutputType = 0;
  node.Ignore(kOutputType);  // It repeats the type of the output.
  const Value* x = node.Input(0);
  const ops::ArgReduce op{.smallest = Smallest,
                          .axis = ResolveAxis(ConstantInteger(node.Input(1), "axis"), RankOf(x)),
                          .type = node.OutputEncoding().type};
  return {node.Add(op, {x})};
}

Values ReadSoftmax(Node& node) {
  constexpr Field<float> kBeta{0};
  return {node.Compute(ops::Softmax{.beta = node.Option(kBeta)}, {node.Input(0)})};
}

Values ReadLogSoftmax(Node& node) {
  return {node.Compute(ops::Softmax{.logarithm = true}, {node.Input(0)})};
}

Values ReadL2Normalization(Node& node) {
  using enum ops::BinaryFunction;
  constexpr int kActivation = 0;
  constexpr double kLeastNorm = 1e-6;
  const Value* x = node.Input(0);
  RequireSupported(TypeOf(x) == DataType::Float32, "data of {} is not supported", TypeOf(x));
  const Value* sum = node.Reduce(ReduceFunction::Sum, node.Binary(Multiply, x, x), {-1});
  const Value* norm = node.Binary(Maximum, node.Unary(ops::UnaryFunction::Sqrt, sum), kLeastNorm);
  return {node.Activate(node.Binary(Divide, x, norm), kActivation)};
}

constexpr Translation kTranslations[] = {
    {"ARG_MAX", ReadArgReduce<false>, OptionsType::ArgMax},
    {"ARG_MIN", ReadArgReduce<true>, OptionsType::ArgMin},
    {"L2_NORMALIZATION", ReadL2Normalization, OptionsType::L2Norm},
    {"LOG_SOFTMAX", ReadLogSoftmax},
    {"MEAN", ReadReduce<ReduceFunction::Mean>, OptionsType::Reducer},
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

// Reductions and softmax.
#include <algorithm>
#include <limits>

#include "formats/onnx/node.h"
#include "tenon/ops/indexing.h"
#include "tenon/ops/reshaping.h"

namespace tenon::onnx {
namespace {

using ops::ReduceFunction;

/// Reduces `x` as the node's attributes say. Its axes are an input from opset `since`.
Term Reduced(Node& node, ReduceFunction function, const Term& x, int64_t since = 18,
             bool always_keep_axes = false) {
  const bool all = node.Opset() < since || !node.Flag("noop_with_empty_axes");
  const ops::Reduce op{.function = function,
                       .keep_axes = node.Flag("keepdims", true) || always_keep_axes,
                       .empty_means_all = all};
  const Term axes = node.ListOperand("axes", since, 1);
  return node.Add(op, {x, axes != nullptr || all ? axes : node.Integers({})});
}

template <ReduceFunction Function, int64_t Since = 18>
Term ReadReduce(Node& node) {
  return Reduced(node, Function, node.Input(0), Since);
}

/// Squares overflow float16 early.
Term ReadReduceSumSquare(Node& node) {
  const Term x = node.Input(0).Widened();
  return Reduced(node, ReduceFunction::Sum, x * x).Cast(node.Input(0).Type());
}

/// The data in the type for an intermediate sum that is transformed again.
Term WideData(Node& node) {
  const Term x = node.Input(0);
  return IsFloat(x.Type()) ? x.Widened() : x.Cast(DataType::Float64);
}

Term ReadReduceL2(Node& node) {
  const Term x = WideData(node);
  return Reduced(node, ReduceFunction::Sum, x * x).Apply(Sqrt).Cast(node.Input(0).Type());
}

Term ReadReduceLogSum(Node& node) {
  return Reduced(node, ReduceFunction::Sum, WideData(node)).Apply(Log).Cast(node.Input(0).Type());
}

template <bool Smallest>
Term ReadArgReduce(Node& node) {
  const ops::ArgReduce op{.smallest = Smallest,
                          .axis = node.Axis("axis", 0),
                          .keep_axis = node.Flag("keepdims", true),
                          .last_of_ties = node.Flag("select_last_index")};
  return node.AsLayer(op);
}

Term ReadReduceLogSumExp(Node& node) {
  const Term x = WideData(node);
  // Taking out the maximum, where it is finite, keeps the powers from overflowing.
  const Term largest = Reduced(node, ReduceFunction::Maximum, x, 18, true);
  const Term shift =
      largest.Masked(largest.Apply(Abs).Is(Less, std::numeric_limits<double>::infinity()));
  const Term sum = Reduced(node, ReduceFunction::Sum, (x - shift).Apply(Exp));
  return (sum.Apply(Log) + shift.Reshape({sum.Sizes()})).Cast(node.Input(0).Type());
}

/// Applies `function` along the node's axis. Before opset 13 that is all the axes from `axis` on,
/// taken as one.
template <class Function>
Term AlongAxis(Node& node, const Function& function) {
  const Term x = node.Input(0);
  const int axis = node.Axis("axis", node.Opset() < 13 ? 1 : -1);
  const bool is_last = axis == -1 || (ShapeOf(x).HasRank() && axis == RankOf(x) - 1);
  if (node.Opset() >= 13 || is_last) {
    return function(x, axis);
  }
  return function(x.Apply(ops::Flatten{axis}), -1).Reshape({x.Sizes()});
}

template <bool Logarithm>
Term ReadSoftmax(Node& node) {
  return AlongAxis(node, [](const Term& x, int axis) {
    return x.Apply(ops::Softmax{.axis = axis, .logarithm = Logarithm});
  });
}

Term ReadHardmax(Node& node) {
  return AlongAxis(node, [](const Term& x, int axis) {
    if (std::ranges::count(ShapeOf(x), 0) > 0) {
      return x;
    }
    const Term winners = x.Apply(ops::ArgReduce{.axis = axis, .keep_axis = true});
    const Term ones = x.Number(1).Expand({winners.Sizes()});
    return x.Number(0).Expand({x.Sizes()}).Apply(ops::ScatterElements{axis}, {winners, ones});
  });
}

constexpr Translation kReductionTable[] = {
    {"ArgMax", ReadArgReduce<false>},
    {"ArgMin", ReadArgReduce<true>},
    {"Hardmax", ReadHardmax},
    {"LogSoftmax", ReadSoftmax<true>},
    {"ReduceL1",
     [](Node& node) { return Reduced(node, ReduceFunction::Sum, node.Input(0).Apply(Abs)); }},
    {"ReduceL2", ReadReduceL2},
    {"ReduceLogSum", ReadReduceLogSum},
    {"ReduceLogSumExp", ReadReduceLogSumExp},
    {"ReduceMax", ReadReduce<ReduceFunction::Maximum>},
    {"ReduceMean", ReadReduce<ReduceFunction::Mean>},
    {"ReduceMin", ReadReduce<ReduceFunction::Minimum>},
    {"ReduceProd", ReadReduce<ReduceFunction::Product>},
    {"ReduceSum", ReadReduce<ReduceFunction::Sum, 13>},
    {"ReduceSumSquare", ReadReduceSumSquare},
    {"Softmax", ReadSoftmax<false>},
};

}  // namespace

constexpr Translations kReductionOperators = kReductionTable;

}  // namespace tenon::onnx

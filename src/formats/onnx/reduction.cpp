// Reductions and softmax.
#include <algorithm>
#include <limits>

#include "formats/onnx/node.h"
#include "tenon/ops/indexing.h"
#include "tenon/ops/reshaping.h"

namespace tenon::onnx {
namespace {

using ops::ReduceFunction;
using ops::UnaryFunction;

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

template <ReduceFunction Function>
Values ReadReduce(Node& node) {
  return {Reduced(node, Function, node.Input(0))};
}

Values ReadReduceSum(Node& node) {
  return {Reduced(node, ReduceFunction::Sum, node.Input(0), 13)};
}

Values ReadReduceL1(Node& node) {
  return {Reduced(node, ReduceFunction::Sum, node.Input(0).Apply(UnaryFunction::Abs))};
}

/// The type for an intermediate sum that is transformed again. Squares overflow float16 early.
DataType WideType(DataType type) {
  return IsFloat(type) && type != DataType::Float64 ? DataType::Float32 : DataType::Float64;
}

Term SumOfSquares(Node& node, DataType type) {
  const Term x = node.Input(0).Cast(type);
  return Reduced(node, ReduceFunction::Sum, x * x);
}

Values ReadReduceSumSquare(Node& node) {
  const DataType type = node.Input(0).Type();
  return {SumOfSquares(node, IsFloat(type) ? WideType(type) : type).Cast(type)};
}

Values ReadReduceL2(Node& node) {
  const DataType type = node.Input(0).Type();
  return {SumOfSquares(node, WideType(type)).Apply(UnaryFunction::Sqrt).Cast(type)};
}

Values ReadReduceLogSum(Node& node) {
  const DataType type = node.Input(0).Type();
  const Term sum = Reduced(node, ReduceFunction::Sum, node.Input(0).Cast(WideType(type)));
  return {sum.Apply(UnaryFunction::Log).Cast(type)};
}

template <bool Smallest>
Values ReadArgReduce(Node& node) {
  const ops::ArgReduce op{.smallest = Smallest,
                          .axis = node.Axis("axis", 0),
                          .keep_axis = node.Flag("keepdims", true),
                          .last_of_ties = node.Flag("select_last_index")};
  return {node.Input(0).Apply(op)};
}

Values ReadReduceLogSumExp(Node& node) {
  const DataType type = node.Input(0).Type();
  const Term x = node.Input(0).Cast(WideType(type));
  // Taking out the maximum, where it is finite, keeps the powers from overflowing.
  const Term largest = Reduced(node, ReduceFunction::Maximum, x, 18, true);
  const Term shift = largest.Apply(UnaryFunction::Abs)
                         .Is(ops::Relation::Less, std::numeric_limits<double>::infinity())
                         .Select(largest, largest.Number(0));
  const Term sum = Reduced(node, ReduceFunction::Sum, (x - shift).Apply(UnaryFunction::Exp));
  return {(sum.Apply(UnaryFunction::Log) + shift.Reshape({sum.Sizes()})).Cast(type)};
}

/// Applies `function` along the node's axis. Before opset 13 that is all the axes from `axis` on,
/// taken as one.
template <class Function>
Values AlongAxis(Node& node, const Function& function) {
  const Term x = node.Input(0);
  const int axis = node.Axis("axis", node.Opset() < 13 ? 1 : -1);
  const bool is_last = axis == -1 || (ShapeOf(x).HasRank() && axis == RankOf(x) - 1);
  if (node.Opset() >= 13 || is_last) {
    return {function(x, axis)};
  }
  return {function(x.Apply(ops::Flatten{axis}), -1).Reshape({x.Sizes()})};
}

template <bool Logarithm>
Values ReadSoftmax(Node& node) {
  return AlongAxis(node, [](const Term& x, int axis) {
    return x.Apply(ops::Softmax{.axis = axis, .logarithm = Logarithm});
  });
}

Values ReadHardmax(Node& node) {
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
    {"ReduceL1", ReadReduceL1},
    {"ReduceL2", ReadReduceL2},
    {"ReduceLogSum", ReadReduceLogSum},
    {"ReduceLogSumExp", ReadReduceLogSumExp},
    {"ReduceMax", ReadReduce<ReduceFunction::Maximum>},
    {"ReduceMean", ReadReduce<ReduceFunction::Mean>},
    {"ReduceMin", ReadReduce<ReduceFunction::Minimum>},
    {"ReduceProd", ReadReduce<ReduceFunction::Product>},
    {"ReduceSum", ReadReduceSum},
    {"ReduceSumSquare", ReadReduceSumSquare},
    {"Softmax", ReadSoftmax<false>},
};

}  // namespace

constexpr Translations kReductionOperators = kReductionTable;

}  // namespace tenon::onnx

// Operators that use, make or find positions.
#include "tenon/ops/indexing.h"

#include "formats/onnx/node.h"
#include "lowering/compounds.h"
#include "tenon/ops/cumulative.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/sequencing.h"

namespace tenon::onnx {
namespace {

Term ReadGatherNd(Node& node) {
  return node.AsLayer(ops::GatherNd{node.Axis("batch_dims", 0)}, 2);
}

/// Each element becomes the mean of itself and its updates, rounded down for integers. `add`
/// scatters sums, and `gather` is its reverse. Each term is divided before the sum, which so cannot
/// overflow.
Term ScatterMean(Node& node, const Operator& add, const Operator& gather) {
  const DataType type = node.Input(0).Type();
  Require(type != DataType::Bool && type == node.Input(2).Type(),
          "a mean needs data and updates of one type of number");
  const DataType whole = type == DataType::UInt64 ? type : DataType::Int64;
  const Term data = node.Input(0).Cast(IsFloat(type) ? DataType::Float64 : whole);
  const Term indices = node.Input(1);
  const Term updates = node.Input(2).Cast(data.Type());
  const Term one = data.Number(1);
  const Term counts =
      one.Expand({data.Sizes()}).Apply(add, {indices, one.Expand({updates.Sizes()})});
  const Term shares = counts.Apply(gather, {indices});
  const auto sum_of = [&](ops::BinaryFunction part) {
    return data.Apply(part, counts).Apply(add, {indices, updates.Apply(part, shares)});
  };
  return (IsFloat(type) ? sum_of(Divide) : sum_of(FloorDivide) + sum_of(Modulo) / counts)
      .Cast(type);
}

template <class Scatter>
Term ReadScatter(Node& node, Scatter op, const Operator& gather) {
  using enum ops::ScatterFunction;
  if (node.Opset() >= 29 && node.String("reduction", "") == "mean") {
    op.function = Add;
    return ScatterMean(node, op, gather);
  }
  op.function = node.Choice<ops::ScatterFunction>(
      "reduction",
      {{"none", Replace}, {"add", Add}, {"mul", Multiply}, {"min", Minimum}, {"max", Maximum}});
  return node.AsLayer(op, 3);
}

Term ReadScatterElements(Node& node) {
  const int axis = node.Axis("axis", 0);
  return ReadScatter(node, ops::ScatterElements{axis}, ops::GatherElements{axis});
}

Term ReadTile(Node& node) {
  RequireSupported(node.Opset() >= 6, "its form before opset 6 is not supported");
  return node.AsLayer(ops::Tile{}, 2);
}

Term ReadRange(Node& node) {
  // It chooses how precisely narrow floats are summed, and each element is computed in double.
  node.Ignore("stash_type");
  return node.AsLayer(ops::Range{}, 3);
}

Term ReadCumSum(Node& node) {
  const ops::CumulativeSum op{node.Flag("exclusive"), node.Flag("reverse")};
  return node.AsLayer(op, 2);
}

Values ReadTopK(Node& node) {
  node.Ignore("sorted");  // Unsorted results may come in any order.
  const Term k = node.Opset() < 10 ? node.Integers({node.Integer("k")}) : node.Input(1);
  return node.AddLayer(ops::TopK{node.Axis("axis", -1), !node.Flag("largest", true)},
                       {node.Input(0), k});
}

Term ReadCompress(Node& node) {
  const bool has_axis = node.Has("axis");
  const Term x = has_axis ? node.Input(0) : node.Input(0).AsVector();
  RequireRank(node.Input(1), 1, "condition");
  const Term indices = FindNonZero(node.Input(1)).AsVector();
  return x.Gather(node.Axis("axis", 0), indices);
}

Term ReadOneHot(Node& node) {
  const Term given = node.Input(0).Cast(DataType::Int64);
  const Term depth = node.Input(1).Cast(DataType::Int64).Reshape({});
  const Term indices = node.Opset() >= 11 ? given.Wrapped(depth) : given;
  const Terms off_and_on = node.AddLayer(ops::Split{0, 2}, {node.Input(2).Reshape({2})});
  return OneHot(indices, depth, node.Axis("axis", -1), off_and_on[1], off_and_on[0]);
}

Term ReadCumProd(Node& node) {
  const ops::CumulativeReduce op{ops::CumulativeFunction::Product, node.Flag("exclusive"),
                                 node.Flag("reverse")};
  return node.AsLayer(op, 2);
}

Term ReadLogCumSumExp(Node& node) {
  return node.Add(ops::CumulativeReduce{ops::CumulativeFunction::LogSumExp},
                  {node.Input(0), node.Integers({node.Integer("axis", 0)})});
}

Values ReadUnique(Node& node) {
  const Term x = node.Has("axis") ? node.Input(0) : node.Input(0).AsVector();
  const UniqueSlices found = FindUnique(x, node.Axis("axis", 0), node.Flag("sorted", true));
  return {found.values, found.first_positions, found.owners, found.counts};
}

Term ReadReverseSequence(Node& node) {
  const int batch_axis = node.Axis("batch_axis", 1);
  const int time_axis = node.Axis("time_axis", 0);
  Require(std::min(batch_axis, time_axis) == 0 && std::max(batch_axis, time_axis) == 1,
          "batch_axis and time_axis must be 0 and 1");
  const Term x = node.Input(0);
  const Term rows = ShapeOf(x).HasRank() ? x : x.Reshape({x.Size(0), x.Size(1), x.Volume(2)});
  const Term y = ReverseSequences(rows, node.Input(1), batch_axis, time_axis);
  return ShapeOf(x).HasRank() ? y : y.Reshape({x.Sizes()});
}

constexpr Translation kIndexingTable[] = {
    {"Compress", ReadCompress},
    {"CumProd", ReadCumProd},
    {"CumSum", ReadCumSum},
    {"GatherElements",
     [](Node& node) { return node.AsLayer(ops::GatherElements{node.Axis("axis", 0)}, 2); }},
    {"GatherND", ReadGatherNd},
    {"LogCumSumExp", ReadLogCumSumExp},
    {"NonZero", [](Node& node) { return FindNonZero(node.Input(0)).Transpose({1, 0}); }},
    {"OneHot", ReadOneHot},
    {"Range", ReadRange},
    {"ReverseSequence", ReadReverseSequence},
    {"Scatter", ReadScatterElements},
    {"ScatterElements", ReadScatterElements},
    {"ScatterND", [](Node& node) { return ReadScatter(node, ops::ScatterNd{}, ops::GatherNd{}); }},
    {"Tile", ReadTile},
    {"TopK", ReadTopK},
    {"Unique", ReadUnique},
    {"com.microsoft.GatherND", ReadGatherNd},
};

}  // namespace

constexpr Translations kIndexingOperators = kIndexingTable;

}  // namespace tenon::onnx

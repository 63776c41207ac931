// Operators that use, make or find positions.
#include "tenon/ops/indexing.h"

#include "formats/onnx/node.h"
#include "tenon/ops/logic.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/sequencing.h"

namespace tenon::onnx {
namespace {

Values ReadGatherElements(Node& node) {
  return {node.Add(ops::GatherElements{node.Axis("axis", 0)}, {node.Input(0), node.Input(1)})};
}

Values ReadGatherNd(Node& node) {
  return {node.Add(ops::GatherNd{node.Axis("batch_dims", 0)}, {node.Input(0), node.Input(1)})};
}

ops::ScatterFunction ReadReduction(Node& node) {
  using enum ops::ScatterFunction;
  return node.Choice<ops::ScatterFunction>(
      "reduction",
      {{"none", Replace}, {"add", Add}, {"mul", Multiply}, {"min", Minimum}, {"max", Maximum}});
}

Values ReadScatterElements(Node& node) {
  return {node.Add(ops::ScatterElements{node.Axis("axis", 0), ReadReduction(node)},
                   {node.Input(0), node.Input(1), node.Input(2)})};
}

Values ReadScatterNd(Node& node) {
  return {
      node.Add(ops::ScatterNd{ReadReduction(node)}, {node.Input(0), node.Input(1), node.Input(2)})};
}

Values ReadTile(Node& node) {
  RequireSupported(node.Opset() >= 6, "its form before opset 6 is not supported");
  return {node.Add(ops::Tile{}, {node.Input(0), node.Input(1)})};
}

Values ReadRange(Node& node) {
  // It chooses how precisely narrow floats are summed, and each element is computed in double.
  node.Ignore("stash_type");
  return {node.Add(ops::Range{}, {node.Input(0), node.Input(1), node.Input(2)})};
}

Values ReadCumSum(Node& node) {
  const ops::CumulativeSum op{node.Flag("exclusive"), node.Flag("reverse")};
  return {node.Add(op, {node.Input(0), node.Input(1)})};
}

Values ReadTopK(Node& node) {
  node.Ignore("sorted");  // Unsorted results may come in any order.
  const Value* k = node.Opset() < 10 ? node.Integers({node.Integer("k")}) : node.Input(1);
  return node.AddLayer(ops::TopK{node.Axis("axis", -1), !node.Flag("largest", true)},
                       {node.Input(0), k});
}

Values ReadNonZero(Node& node) {
  return {node.Transpose(node.NonZero(node.Input(0)), {1, 0})};
}

Values ReadCompress(Node& node) {
  const bool has_axis = node.Has("axis");
  const Value* x = has_axis ? node.Input(0) : node.AsVector(node.Input(0));
  RequireRank(node.Input(1), 1, "condition");
  const Value* indices = node.AsVector(node.NonZero(node.Input(1)));
  return {node.Add(ops::Gather{node.Axis("axis", 0)}, {x, indices})};
}

Values ReadOneHot(Node& node) {
  const Value* indices = node.Cast(node.Input(0), DataType::Int64);
  const Value* depth = node.Reshape(node.Cast(node.Input(1), DataType::Int64), {});
  if (node.Opset() >= 11) {
    const Value* from_end = node.Binary(ops::BinaryFunction::Add, indices, depth);
    indices = node.Add(ops::Select{},
                       {node.Compare(ops::Relation::Less, indices, 0.0), from_end, indices});
  }
  const Values off_and_on = node.AddLayer(ops::Split{0, 2}, {node.Reshape(node.Input(2), {2})});
  return {node.OneHot(indices, depth, node.Axis("axis", -1), off_and_on[1], off_and_on[0])};
}

constexpr Translation kTranslations[] = {
    {"Compress", ReadCompress},
    {"CumSum", ReadCumSum},
    {"GatherElements", ReadGatherElements},
    {"GatherND", ReadGatherNd},
    {"NonZero", ReadNonZero},
    {"OneHot", ReadOneHot},
    {"Range", ReadRange},
    {"Scatter", ReadScatterElements},
    {"ScatterElements", ReadScatterElements},
    {"ScatterND", ReadScatterNd},
    {"Tile", ReadTile},
    {"TopK", ReadTopK},
};

}  // namespace

std::span<const Translation> IndexingOperators() {
  return kTranslations;
}

}  // namespace tenon::onnx

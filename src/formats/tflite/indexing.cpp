// Operators that use, make or find positions.
#include "tenon/ops/indexing.h"

#include "formats/tflite/node.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/sequencing.h"

namespace tenon::tflite {
namespace {

Values ReadGatherNd(Node& node) {
  return {node.Add(ops::GatherNd{}, {node.StoredInput(0), node.Input(1)})};
}

/// Updates are summed into zeros.
Values ReadScatterNd(Node& node) {
  const Value* updates = node.Input(1);
  RequireSupported(!updates->Info().quantization, "quantized updates are not supported");
  const Value* zeros = node.Add(ops::Expand{}, {node.Scalar(0, TypeOf(updates)), node.Input(2)});
  return {node.Add(ops::ScatterNd{ops::ScatterFunction::Add}, {zeros, node.Input(0), updates})};
}

Values ReadTile(Node& node) {
  return {node.Add(ops::Tile{}, {node.StoredInput(0), node.Input(1)})};
}

Values ReadRange(Node& node) {
  return {node.Add(ops::Range{}, {node.Input(0), node.Input(1), node.Input(2)})};
}

Values ReadCumulativeSum(Node& node) {
  constexpr Field<bool> kExclusive{0};
  constexpr Field<bool> kReverse{1};
  const ops::CumulativeSum op{node.Option(kExclusive), node.Option(kReverse)};
  return {node.Compute(op, {node.Input(0), node.Input(1)})};
}

Values ReadTopK(Node& node) {
  const Values top = node.AddLayer(ops::TopK{}, {node.StoredInput(0), node.Input(1)});
  return {top[0], node.Cast(top[1], DataType::Int32)};
}

Values ReadWhere(Node& node) {
  return {node.NonZero(node.Input(0))};
}

Values ReadOneHot(Node& node) {
  constexpr Field<int32_t> kAxis{0};
  return {node.OneHot(node.Cast(node.Input(0), DataType::Int64),
                      node.Cast(node.Input(1), DataType::Int64), node.Option(kAxis),
                      node.StoredInput(2), node.StoredInput(3))};
}

constexpr Translation kTranslations[] = {
    {"CUMSUM", ReadCumulativeSum, OptionsType::Cumsum},
    {"GATHER_ND", ReadGatherNd},
    {"ONE_HOT", ReadOneHot, OptionsType::OneHot},
    {"RANGE", ReadRange},
    {"SCATTER_ND", ReadScatterNd},
    {"TILE", ReadTile},
    {"TOPK_V2", ReadTopK},
    {"WHERE", ReadWhere},
};

}  // namespace

std::span<const Translation> IndexingOperators() {
  return kTranslations;
}

}  // namespace tenon::tflite

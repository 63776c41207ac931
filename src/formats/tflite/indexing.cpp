// Operators that use, make or find positions.
#include "tenon/ops/indexing.h"

#include "formats/tflite/node.h"
#include "lowering/compounds.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/sequencing.h"

namespace tenon::tflite {
namespace {

Values ReadGatherNd(Node& node) {
  return {node.Add(ops::GatherNd{}, {node.StoredInput(0), node.IndexInput(1)})};
}

Values ReadReverseSequence(Node& node) {
  const auto [time_axis, batch_axis] = node.Options<int32_t, int32_t>();
  const Term x = node.StoredInput(0);
  Term lengths = node.IntegerInput(1);
  lengths = lengths.Checked(lengths.Is(LessOrEqual, x.Size(time_axis)),
                            "a length is more than the sequence has");
  return {ReverseSequences(x, lengths, batch_axis, time_axis)};
}

Values ReadTile(Node& node) {
  return {node.Add(ops::Tile{}, {node.StoredInput(0), node.Input(1)})};
}

Values ReadRange(Node& node) {
  return {node.Add(ops::Range{}, {node.Input(0), node.Input(1), node.Input(2)})};
}

Values ReadCumulativeSum(Node& node) {
  const auto [exclusive, reverse] = node.Options<bool, bool>();
  return {node.Compute(ops::CumulativeSum{exclusive, reverse}, {node.Input(0), node.Input(1)})};
}

Values ReadTopK(Node& node) {
  const Terms top = node.AddLayer(ops::TopK{}, {node.StoredInput(0), node.IntegerInput(1)});
  return {top[0], top[1].Cast(node.OutputEncoding(1).type)};
}

Values ReadWhere(Node& node) {
  return {FindNonZero(node.PlainInput(0))};
}

Values ReadOneHot(Node& node) {
  const auto [axis] = node.Options<int32_t>();
  return {OneHot(node.Input(0).Cast(DataType::Int64), node.Input(1).Cast(DataType::Int64), axis,
                 node.StoredInput(2), node.StoredInput(3))};
}

constexpr Translation kIndexingTable[] = {
    {"CUMSUM", ReadCumulativeSum, OptionsTag{102}},
    {"GATHER_ND", ReadGatherNd},
    {"ONE_HOT", ReadOneHot, OptionsTag{61}},
    {"RANGE", ReadRange},
    {"REVERSE_SEQUENCE", ReadReverseSequence, OptionsTag{87}},
    {"TILE", ReadTile},
    {"TOPK_V2", ReadTopK},
    {"WHERE", ReadWhere},
};

}  // namespace

constexpr Translations kIndexingOperators = kIndexingTable;

}  // namespace tenon::tflite

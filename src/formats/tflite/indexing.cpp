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
  const int time_axis = node.Option(Field<int32_t>{0});
  const int batch_axis = node.Option(Field<int32_t>{1});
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
  constexpr Field<bool> kExclusive{0};
  constexpr Field<bool> kReverse{1};
  const ops::CumulativeSum op{node.Option(kExclusive), node.Option(kReverse)};
  return {node.Compute(op, {node.Input(0), node.Input(1)})};
}

Values ReadTopK(Node& node) {
  const Terms top = node.AddLayer(ops::TopK{}, {node.StoredInput(0), node.IntegerInput(1)});
  return {top[0], top[1].Cast(node.OutputEncoding(1).type)};
}

Values ReadWhere(Node& node) {
  return {FindNonZero(node.PlainInput(0))};
}

Values ReadOneHot(Node& node) {
  constexpr Field<int32_t> kAxis{0};
  return {OneHot(node.Input(0).Cast(DataType::Int64), node.Input(1).Cast(DataType::Int64),
                 node.Option(kAxis), node.StoredInput(2), node.StoredInput(3))};
}

constexpr Translation kIndexingTable[] = {
    {"CUMSUM", ReadCumulativeSum, OptionsType::Cumsum},
    {"GATHER_ND", ReadGatherNd},
    {"ONE_HOT", ReadOneHot, OptionsType::OneHot},
    {"RANGE", ReadRange},
    {"REVERSE_SEQUENCE", ReadReverseSequence, OptionsType::ReverseSequence},
    {"TILE", ReadTile},
    {"TOPK_V2", ReadTopK},
    {"WHERE", ReadWhere},
};

}  // namespace

constexpr Translations kIndexingOperators = kIndexingTable;

}  // namespace tenon::tflite

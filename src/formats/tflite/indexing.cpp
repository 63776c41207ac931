// Operators that use, make or find positions.
#include "tenon/ops/indexing.h"

#include "formats/tflite/node.h"
#include "formats/tflite/positions.h"
#include "lowering/compounds.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/sequencing.h"

namespace tenon::tflite {
namespace {

Values ReadGatherNd(Node& node) {
  return {node.Add(ops::GatherNd{}, {node.StoredInput(0), node.IndexInput(1)})};
}

/// In each batch entry, the first `length` steps are reversed.
Values ReadReverseSequence(Node& node) {
  using enum ops::Relation;
  const Term x = node.StoredInput(0);
  const int rank = RankOf(x);
  const int time_axis = NormalizeAxis(node.Option(Field<int32_t>{0}), rank);
  const int batch_axis = NormalizeAxis(node.Option(Field<int32_t>{1}), rank);
  Require(time_axis != batch_axis, "the sequence and the batch are both on axis {}", time_axis);
  std::vector<int> order = {batch_axis, time_axis};
  std::vector<int> back(rank);
  back[time_axis] = 1;
  for (int axis = 0; axis < rank; ++axis) {
    if (axis != time_axis && axis != batch_axis) {
      back[axis] = static_cast<int>(order.size());
      order.push_back(axis);
    }
  }
  const Term total = x.Size(time_axis);
  Term lengths = Along(node.IndexInput(1).Cast(DataType::Int64), 0, 2);
  lengths =
      lengths.Checked(lengths.Is(LessOrEqual, total), "a length is more than the sequence has");
  const Term steps = total.Count();
  const Term mirrored = lengths - 1 - steps;
  const Term sources = steps.Is(Less, lengths).Select(mirrored, steps);
  return {node.Add(ops::Gather{1, 1}, {x.Transpose(order), sources}).Transpose(back)};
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

std::span<const Translation> IndexingOperators() {
  return kIndexingTable;
}

}  // namespace tenon::tflite

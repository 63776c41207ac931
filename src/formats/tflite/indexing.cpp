// Operators that use, make or find positions.
#include "tenon/ops/indexing.h"

#include "formats/tflite/positions.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/sequencing.h"

namespace tenon::tflite {
namespace {

Values ReadGatherNd(Node& node) {
  return {node.Add(ops::GatherNd{}, {node.StoredInput(0), node.IndexInput(1)})};
}

/// In each batch entry, the first `length` steps are reversed.
Values ReadReverseSequence(Node& node) {
  using enum ops::BinaryFunction;
  using enum ops::Relation;
  const Value* x = node.StoredInput(0);
  const int rank = RankOf(x);
  const int time_axis = ResolveAxis(node.Option(Field<int32_t>{0}), rank);
  const int batch_axis = ResolveAxis(node.Option(Field<int32_t>{1}), rank);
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
  const Value* total = node.Dimension(x, time_axis);
  const Value* lengths = Along(node, node.Cast(node.IndexInput(1), DataType::Int64), 0, 2);
  lengths = node.Checked(lengths, node.Compare(LessOrEqual, lengths, total),
                         "a length is more than the sequence has");
  const Value* steps = node.Count(total);
  const Value* mirrored = node.Binary(Subtract, node.Binary(Subtract, lengths, 1), steps);
  const Value* sources = Choose(node, node.Compare(Less, steps, lengths), mirrored, steps);
  return {node.Transpose(node.Add(ops::Gather{1, 1}, {node.Transpose(x, order), sources}), back)};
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
  const Values top = node.AddLayer(ops::TopK{}, {node.StoredInput(0), node.IntegerInput(1)});
  return {top[0], node.Cast(top[1], node.OutputEncoding(1).type)};
}

Values ReadWhere(Node& node) {
  return {node.NonZero(node.PlainInput(0))};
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
    {"REVERSE_SEQUENCE", ReadReverseSequence, OptionsType::ReverseSequence},
    {"TILE", ReadTile},
    {"TOPK_V2", ReadTopK},
    {"WHERE", ReadWhere},
};

}  // namespace

std::span<const Translation> IndexingOperators() {
  return kTranslations;
}

}  // namespace tenon::tflite

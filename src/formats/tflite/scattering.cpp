// Operators that write elements to positions in a tensor. All of them work on stored values.
#include <limits>

#include "formats/tflite/node.h"
#include "formats/tflite/positions.h"
#include "tenon/ops/indexing.h"
#include "tenon/ops/movement.h"

namespace tenon::tflite {
namespace {

using ops::ScatterFunction;

Term Filled(Node& node, double element, DataType type, const Term& shape) {
  return node.Add(ops::Expand{}, {node.Scalar(element, type), shape});
}

/// Updates are summed into zeros.
Values ReadScatterNd(Node& node) {
  const Term updates = node.PlainInput(1);
  const Term zeros = Filled(node, 0, updates.Type(), node.Input(2));
  return {node.Add(ops::ScatterNd{ScatterFunction::Add}, {zeros, node.IndexInput(0), updates})};
}

Values ReadSparseToDense(Node& node) {
  node.Ignore(0);  // The option asks to check the indices' order, which LiteRT never does.
  Term indices = node.IndexInput(0);
  Require(RankOf(indices) <= 2, "the indices {} have more than two axes", ShapeOf(indices));
  if (RankOf(indices) < 2) {
    indices = indices.Reshape({-1, 1});
  }
  const Term dense = node.Add(ops::Expand{}, {node.PlainInput(3).Reshape({}), node.Input(1)});
  const Term values = Broadcast(node.PlainInput(2), indices.Size(0));
  return {node.Add(ops::ScatterNd{}, {dense, indices, values})};
}

/// `count` segments, which start as `first`, each combined with the data whose id names it.
Term CombineSegments(Node& node, ScatterFunction function, double first, const Term& ids,
                     const Term& count) {
  const Term x = node.PlainInput(0);
  Require(RankOf(ids) <= RankOf(x), "the ids {} have more axes than the data {}", ShapeOf(ids),
          ShapeOf(x));
  const Term shape = Term::List(node, {count, x.Sizes(RankOf(ids), RankOf(x))});
  return node.Add(ops::ScatterNd{function},
                  {Filled(node, first, x.Type(), shape), ids.Unsqueeze({-1}), x});
}

Values ReadSegmentSum(Node& node) {
  RequireRank(node.Input(1), 1, "segment ids");
  const Term ids = node.IndexInput(1).Cast(DataType::Int64);
  const Term last = ids.Reduce(ops::ReduceFunction::Maximum, {0}).AtLeast(-1);
  return {CombineSegments(node, ScatterFunction::Add, 0, ids, last + 1)};
}

/// What a segment without data holds. An extremum's is finite, and an integer type saturates it.
double EmptySegment(ScatterFunction function, DataType type) {
  RequireSupported(type == DataType::Float32 || !IsFloat(type), "data of {} is not supported",
                   type);
  switch (function) {
    case ScatterFunction::Minimum:
      return std::numeric_limits<float>::max();
    case ScatterFunction::Maximum:
      return std::numeric_limits<float>::lowest();
    default:
      return function == ScatterFunction::Multiply ? 1 : 0;
  }
}

/// Data with a negative id is dropped, by way of a spare last segment.
template <ScatterFunction Function>
Values ReadUnsortedSegments(Node& node) {
  const Term count = node.IndexInput(2).Reshape({1}).Cast(DataType::Int64);
  Term ids = node.IntegerInput(1).AtLeast(-1);
  ids = ids.Checked(ids.Is(Less, count), "a segment id is too large");
  const Term all =
      CombineSegments(node, Function, EmptySegment(Function, node.Input(0).Type()), ids, count + 1);
  return {all.Slice(0, 0, count)};
}

/// The starts are data to every layer here, so a cache that fills step by step keeps one plan.
Values ReadDynamicUpdateSlice(Node& node) {
  const Term x = node.PlainInput(0);
  const Term update = node.PlainInput(1);
  const int rank = RankOf(x);
  RequireRank(update, rank, "update");
  Term room = x.Sizes() - update.Sizes();
  room = room.Checked(room.Is(GreaterOrEqual, 0), "the update is larger than the data");
  const Term starts = node.IntegerInput(2).Reshape({rank}).AtLeast(0).AtMost(room);
  // The axes from `depth` on are replaced whole, so they are copied as rows.
  int depth = rank;
  const auto is_whole = [&](int axis) {
    return ShapeOf(x)[axis] != Shape::kUnknown && ShapeOf(x)[axis] == ShapeOf(update)[axis];
  };
  while (depth > 0 && is_whole(depth - 1)) {
    --depth;
  }
  Term rows = node.Scalar(0, DataType::Int64);
  for (int axis = 0; axis < depth; ++axis) {
    const Term indices = update.Size(axis).Count() + starts.Slice(0, axis, axis + 1);
    rows = rows * x.Size(axis) + Along(indices, axis, depth);
  }
  const Term width = x.Sizes(depth, rank).Product();
  const auto as_rows = [&](const Term& tensor) {
    return tensor.Reshape({tensor.Sizes(0, depth).Product(), width});
  };
  const Term y = node.Add(ops::ScatterNd{}, {as_rows(x), rows.Reshape({-1, 1}), as_rows(update)});
  return {y.Reshape({x.Sizes()})};
}

Term IsOnDiagonal(const Term& rows, const Term& columns) {
  return Along(rows.Count(), 0, 2).Is(Equal, columns.Count());
}

Values ReadMatrixDiag(Node& node) {
  const Term x = node.PlainInput(0);
  const Term size = x.Size(-1);
  return {IsOnDiagonal(size, size).Select(x.Unsqueeze({-1}), x.Number(0))};
}

Values ReadMatrixSetDiag(Node& node) {
  const Term x = node.PlainInput(0);
  const int row_axis = NormalizeAxis(-2, RankOf(x));
  const Term rows = x.Size(row_axis);
  const Term columns = x.Size(row_axis + 1);
  const Term length = rows.AtMost(columns);
  const Term diagonal = node.PlainInput(1).Reshape({x.Sizes(0, row_axis), length});
  const Term amounts = Term::List(node, {0, rows - length});
  const Term by_row = node.Add(ops::Pad{}, {diagonal, amounts, nullptr, node.Integers({-1})});
  return {IsOnDiagonal(rows, columns).Select(by_row.Unsqueeze({-1}), x)};
}

constexpr Translation kScatteringTable[] = {
    {"DYNAMIC_UPDATE_SLICE", ReadDynamicUpdateSlice},
    {"MATRIX_DIAG", ReadMatrixDiag},
    {"MATRIX_SET_DIAG", ReadMatrixSetDiag},
    {"SCATTER_ND", ReadScatterNd},
    {"SEGMENT_SUM", ReadSegmentSum},
    {"SPARSE_TO_DENSE", ReadSparseToDense, OptionsTag{50}},
    {"UNSORTED_SEGMENT_MAX", ReadUnsortedSegments<ScatterFunction::Maximum>},
    {"UNSORTED_SEGMENT_MIN", ReadUnsortedSegments<ScatterFunction::Minimum>},
    {"UNSORTED_SEGMENT_PROD", ReadUnsortedSegments<ScatterFunction::Multiply>},
    {"UNSORTED_SEGMENT_SUM", ReadUnsortedSegments<ScatterFunction::Add>},
};

}  // namespace

constexpr Translations kScatteringOperators = kScatteringTable;

}  // namespace tenon::tflite

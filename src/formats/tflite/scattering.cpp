// Operators that write elements to positions in a tensor. All of them work on stored values.
#include <limits>

#include "formats/tflite/positions.h"
#include "tenon/ops/indexing.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/reshaping.h"

namespace tenon::tflite {
namespace {

using enum ops::BinaryFunction;
using enum ops::Relation;
using ops::ScatterFunction;

const Value* Filled(Node& node, double element, DataType type, const Value* shape) {
  return node.Add(ops::Expand{}, {node.Scalar(element, type), shape});
}

/// Updates are summed into zeros.
Values ReadScatterNd(Node& node) {
  const Value* updates = node.PlainInput(1);
  const Value* zeros = Filled(node, 0, TypeOf(updates), node.Input(2));
  return {node.Add(ops::ScatterNd{ScatterFunction::Add}, {zeros, node.IndexInput(0), updates})};
}

Values ReadSparseToDense(Node& node) {
  constexpr int kValidateIndices = 0;
  node.Ignore(kValidateIndices);  // It asks for their order to be checked, which LiteRT never does.
  const Value* indices = node.IndexInput(0);
  Require(RankOf(indices) <= 2, "the indices {} have more than two axes", ShapeOf(indices));
  if (RankOf(indices) < 2) {
    indices = node.Reshape(indices, {-1, 1});
  }
  const Value* dense =
      node.Add(ops::Expand{}, {node.Reshape(node.PlainInput(3), {}), node.Input(1)});
  const Value* values = Broadcast(node, node.PlainInput(2), node.Dimension(indices, 0));
  return {node.Add(ops::ScatterNd{}, {dense, indices, values})};
}

/// `count` segments, which start as `first`, each combined with the data whose id names it.
const Value* CombineSegments(Node& node, ScatterFunction function, double first, const Value* ids,
                             const Value* count) {
  const Value* x = node.PlainInput(0);
  Require(RankOf(ids) <= RankOf(x), "the ids {} have more axes than the data {}", ShapeOf(ids),
          ShapeOf(x));
  const Value* shape = Joined(node, {count, Sizes(node, x, RankOf(ids), RankOf(x))});
  return node.Add(ops::ScatterNd{function},
                  {Filled(node, first, TypeOf(x), shape), WithAxes(node, ids, {-1}), x});
}

Values ReadSegmentSum(Node& node) {
  RequireRank(node.Input(1), 1, "segment ids");
  const Value* ids = node.Cast(node.IndexInput(1), DataType::Int64);
  const Value* last = node.Binary(Maximum, node.Reduce(ops::ReduceFunction::Maximum, ids, {0}), -1);
  return {CombineSegments(node, ScatterFunction::Add, 0, ids, node.Binary(Add, last, 1))};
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
  const Value* count = node.Reshape(node.IndexInput(2), {1});
  count = node.Cast(count, DataType::Int64);
  const Value* ids = node.Binary(Maximum, node.IntegerInput(1), -1);
  ids = node.Checked(ids, node.Compare(Less, ids, count), "a segment id is too large");
  const Value* all = CombineSegments(node, Function, EmptySegment(Function, TypeOf(node.Input(0))),
                                     ids, node.Binary(Add, count, 1));
  return {node.Add(ops::Slice{}, {all, node.Integers({0}), count})};
}

/// The starts are data to every layer here, so a cache that fills step by step keeps one plan.
Values ReadDynamicUpdateSlice(Node& node) {
  const Value* x = node.PlainInput(0);
  const Value* update = node.PlainInput(1);
  const int rank = RankOf(x);
  RequireRank(update, rank, "update");
  const Value* room = node.Binary(Subtract, Sizes(node, x), Sizes(node, update));
  room = node.Checked(room, node.Compare(GreaterOrEqual, room, 0.0),
                      "the update is larger than the data");
  const Value* starts = Clamped(node, node.Reshape(node.IntegerInput(2), {rank}), 0, room);
  // The axes from `depth` on are replaced whole, so they are copied as rows.
  int depth = rank;
  const auto is_whole = [&](int axis) {
    return ShapeOf(x)[axis] != Shape::kUnknown && ShapeOf(x)[axis] == ShapeOf(update)[axis];
  };
  while (depth > 0 && is_whole(depth - 1)) {
    --depth;
  }
  const Value* rows = node.Scalar(0, DataType::Int64);
  for (int axis = 0; axis < depth; ++axis) {
    const Value* indices = node.Binary(Add, node.Count(node.Dimension(update, axis)),
                                       Entries(node, starts, axis, axis + 1));
    rows = node.Binary(Add, node.Binary(Multiply, rows, node.Dimension(x, axis)),
                       Along(node, indices, axis, depth));
  }
  const Value* width = Product(node, Sizes(node, x, depth, rank));
  const auto as_rows = [&](const Value* tensor) {
    return node.ReshapeToParts(tensor, {Product(node, Sizes(node, tensor, 0, depth)), width});
  };
  const Value* y =
      node.Add(ops::ScatterNd{}, {as_rows(x), node.Reshape(rows, {-1, 1}), as_rows(update)});
  return {node.Add(ops::Reshape{}, {y, Sizes(node, x)})};
}

const Value* IsOnDiagonal(Node& node, const Value* rows, const Value* columns) {
  return node.Compare(Equal, Along(node, node.Count(rows), 0, 2), node.Count(columns));
}

Values ReadMatrixDiag(Node& node) {
  const Value* x = node.PlainInput(0);
  const Value* size = node.Dimension(x, ResolveAxis(-1, RankOf(x)));
  return {Choose(node, IsOnDiagonal(node, size, size), WithAxes(node, x, {-1}),
                 node.Scalar(0, TypeOf(x)))};
}

Values ReadMatrixSetDiag(Node& node) {
  const Value* x = node.PlainInput(0);
  const int row_axis = ResolveAxis(-2, RankOf(x));
  const Value* rows = node.Dimension(x, row_axis);
  const Value* columns = node.Dimension(x, row_axis + 1);
  const Value* length = node.Binary(Minimum, rows, columns);
  const Value* diagonal =
      node.ReshapeToParts(node.PlainInput(1), {Sizes(node, x, 0, row_axis), length});
  const Value* amounts = Joined(node, {node.Integers({0}), node.Binary(Subtract, rows, length)});
  const Value* by_row = node.Add(ops::Pad{}, {diagonal, amounts, nullptr, node.Integers({-1})});
  return {Choose(node, IsOnDiagonal(node, rows, columns), WithAxes(node, by_row, {-1}), x)};
}

constexpr Translation kTranslations[] = {
    {"DYNAMIC_UPDATE_SLICE", ReadDynamicUpdateSlice},
    {"MATRIX_DIAG", ReadMatrixDiag},
    {"MATRIX_SET_DIAG", ReadMatrixSetDiag},
    {"SCATTER_ND", ReadScatterNd},
    {"SEGMENT_SUM", ReadSegmentSum},
    {"SPARSE_TO_DENSE", ReadSparseToDense, OptionsType::SparseToDense},
    {"UNSORTED_SEGMENT_MAX", ReadUnsortedSegments<ScatterFunction::Maximum>},
    {"UNSORTED_SEGMENT_MIN", ReadUnsortedSegments<ScatterFunction::Minimum>},
    {"UNSORTED_SEGMENT_PROD", ReadUnsortedSegments<ScatterFunction::Multiply>},
    {"UNSORTED_SEGMENT_SUM", ReadUnsortedSegments<ScatterFunction::Add>},
};

}  // namespace

std::span<const Translation> ScatteringOperators() {
  return kTranslations;
}

}  // namespace tenon::tflite

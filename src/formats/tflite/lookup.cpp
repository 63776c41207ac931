// Operators that find rows in tables, and values in sorted lists.
#include <algorithm>
#include <bit>
#include <limits>

#include "formats/tflite/positions.h"
#include "formats/tflite/weights.h"
#include "tenon/ops/indexing.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/reshaping.h"
#include "tenon/ops/selection.h"

namespace tenon::tflite {
namespace {

using enum ops::BinaryFunction;
using enum ops::Relation;

Values ReadEmbeddingLookup(Node& node) {
  RequireRank(node.Input(0), 1, "indices");
  const Value* rows = node.IndexInput(0);
  const DataType type = node.OutputEncoding().type;
  if (IsFloat(type)) {
    return {RealInput(node, 1, type, rows)};
  }
  return {node.Add(ops::Gather{}, {node.StoredInput(1), rows})};
}

/// A weighted sum of rows for each position on the leading axes of a sparse tensor.
Values ReadEmbeddingLookupSparse(Node& node) {
  enum class Combiner : int8_t { Sum, Mean, SquareRoot };
  const auto combiner = node.Option(Field<Combiner>{0});
  Require(combiner >= Combiner::Sum && combiner <= Combiner::SquareRoot,
          "there is no combiner number {}", static_cast<int>(combiner));
  RequireRank(node.Input(0), 1, "ids");
  RequireRank(node.Input(1), 2, "indices");
  RequireRank(node.Input(3), 1, "weights");
  const Value* table = node.Input(4);
  const int rank = RankOf(table);
  Require(rank >= 2 && IsFloat(TypeOf(table)), "the table is {}", table->Info());
  const int64_t depth = node.InputSize(1, 1) - 1;
  Require(depth >= 0, "the indices are empty");
  const Value* buckets = Entries(node, node.IntegerInput(2), 0, depth);
  const Value* positions = node.Add(ops::Slice{}, {node.IndexInput(1), node.Integers({0}),
                                                   node.Integers({depth}), node.Integers({1})});
  const auto sum = [&](const Value* rows) {
    const Value* zeros = node.Add(
        ops::Expand{},
        {node.Scalar(0, TypeOf(rows)), Joined(node, {buckets, Sizes(node, rows, 1, rank)})});
    return node.Add(ops::ScatterNd{ops::ScatterFunction::Add}, {zeros, positions, rows});
  };
  const Value* weights = Along(node, node.Input(3), 0, rank);
  const Value* y =
      sum(node.Binary(Multiply, node.Add(ops::Gather{}, {table, node.IndexInput(0)}), weights));
  if (combiner == Combiner::Sum) {
    return {y};
  }
  const Value* one = node.Scalar(1, TypeOf(weights));
  const Value* is_used = node.Compare(Greater, sum(node.FillLike(one, weights)), 0.0);
  const Value* total =
      combiner == Combiner::Mean
          ? sum(weights)
          : node.Unary(ops::UnaryFunction::Sqrt, sum(node.Binary(Multiply, weights, weights)));
  return {node.Binary(Divide, y, Choose(node, is_used, total, one))};
}

/// By bisection, how many entries of the vector `sorted` are not above each element of `x`.
const Value* CountNotAbove(Node& node, const Value* sorted, const Value* x) {
  const int64_t known = ShapeOf(sorted).HasRank() ? ShapeOf(sorted)[0] : Shape::kUnknown;
  const uint64_t most = known == Shape::kUnknown ? std::numeric_limits<int32_t>::max() : known;
  const Value* length = node.Reshape(node.Dimension(sorted, 0), {});
  const Value* count = node.FillLike(node.Scalar(0, DataType::Int64), x);
  for (uint64_t step = std::bit_floor(most); step > 0; step /= 2) {
    const Value* next =
        node.Binary(Minimum, node.Binary(Add, count, static_cast<double>(step)), length);
    const Value* entry = node.Add(ops::Gather{}, {sorted, node.Binary(Subtract, next, 1.0)});
    count = Choose(node, node.Compare(Less, x, entry), count, next);
  }
  return count;
}

Values ReadBucketize(Node& node) {
  const std::vector<float> boundaries = node.OptionListOf<float>(0);
  Require(std::ranges::is_sorted(boundaries), "the boundaries are not in order");
  const Value* x = node.Input(0);
  const DataType type = TypeOf(x) == DataType::Float64 ? DataType::Float64 : DataType::Float32;
  const Value* count =
      CountNotAbove(node, node.Cast(node.Floats(boundaries), type), node.Cast(x, type));
  return {node.Cast(count, DataType::Int32)};
}

/// The keys are in order. A miss gives a row of zero bytes.
Values ReadHashtableLookup(Node& node) {
  RequireRank(node.Input(0), 1, "lookups");
  RequireRank(node.Input(1), 1, "keys");
  const Value* wanted = node.IntegerInput(0);
  const Value* table = node.PlainInput(2);
  Require(RankOf(table) > 0, "the values are a scalar");
  const Value* keys =
      node.Checked(node.IntegerInput(1),
                   node.Compare(Equal, node.Dimension(node.Input(1), 0), node.Dimension(table, 0)),
                   "the keys and the values differ in number");
  const Value* rows = node.Binary(Subtract, CountNotAbove(node, keys, wanted), 1.0);
  const Value* hits = node.Compare(Equal, node.Add(ops::Gather{}, {keys, rows}), wanted);
  return {Choose(node, Along(node, hits, 0, RankOf(table)), node.Add(ops::Gather{}, {table, rows}),
                 node.Scalar(0, TypeOf(table))),
          node.Cast(hits, DataType::UInt8)};
}

Values ReadUnique(Node& node) {
  constexpr int kIndexType = 0;
  node.Ignore(kIndexType);  // It repeats the type of the output.
  RequireRank(node.Input(0), 1, "data");
  const Value* x = node.PlainInput(0);
  const Values found = node.AddLayer(ops::Unique{}, {x});
  const Value* firsts = node.Add(ops::Slice{}, {found[0], node.Integers({0}), found[3]});
  return {node.Add(ops::Gather{}, {x, firsts}), node.Cast(found[1], node.OutputEncoding(1).type)};
}

constexpr Translation kTranslations[] = {
    {"BUCKETIZE", ReadBucketize, OptionsType::Bucketize},
    {"EMBEDDING_LOOKUP", ReadEmbeddingLookup},
    {"EMBEDDING_LOOKUP_SPARSE", ReadEmbeddingLookupSparse, OptionsType::EmbeddingLookupSparse},
    {"HASHTABLE_LOOKUP", ReadHashtableLookup},
    {"UNIQUE", ReadUnique, OptionsType::Unique},
};

}  // namespace

std::span<const Translation> LookupOperators() {
  return kTranslations;
}

}  // namespace tenon::tflite

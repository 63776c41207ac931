// Operators that find rows in tables, and values in sorted lists.
#include <algorithm>
#include <bit>
#include <limits>

#include "formats/tflite/node.h"
#include "formats/tflite/positions.h"
#include "formats/tflite/weights.h"
#include "lowering/compounds.h"
#include "tenon/ops/indexing.h"

namespace tenon::tflite {
namespace {

Values ReadEmbeddingLookup(Node& node) {
  RequireRank(node.Input(0), 1, "indices");
  const Term rows = node.IndexInput(0);
  const DataType type = node.OutputEncoding().type;
  if (IsFloat(type)) {
    return {RealInput(node, 1, type, rows)};
  }
  return {node.StoredInput(1).Gather(0, rows)};
}

/// A weighted sum of rows for each position on the leading axes of a sparse tensor.
Values ReadEmbeddingLookupSparse(Node& node) {
  enum class Combiner : int8_t { Sum, Mean, SquareRoot };
  const auto [combiner] = node.Options<Combiner>();
  Require(combiner >= Combiner::Sum && combiner <= Combiner::SquareRoot,
          "there is no combiner number {}", static_cast<int>(combiner));
  RequireRank(node.Input(0), 1, "ids");
  RequireRank(node.Input(1), 2, "indices");
  const Term table = node.Input(4);
  const int rank = RankOf(table);
  Require(rank >= 2 && IsFloat(table.Type()), "the table is {}", table->Info());
  const int64_t depth = node.InputSize(1, 1) - 1;
  Require(depth >= 0, "the indices are empty");
  const Term buckets = node.IntegerInput(2).Slice(0, 0, depth);
  const Term positions = node.IndexInput(1).Slice(1, 0, depth);
  const auto sum = [&](const Term& rows) {
    const Term zeros = rows.Number(0).Expand({buckets, rows.Sizes(1, rank)});
    return node.Add(ops::ScatterNd{ops::ScatterFunction::Add}, {zeros, positions, rows});
  };
  const Term weights = Along(node.Input(3, 1, "weights"), 0, rank);
  const Term y = sum(table.Gather(0, node.IndexInput(0)) * weights);
  if (combiner == Combiner::Sum) {
    return {y};
  }
  const Term one = weights.Number(1);
  const Term is_used = sum(one.Expand({weights.Sizes()})).Is(Greater, 0);
  const Term total = combiner == Combiner::Mean ? sum(weights) : sum(weights * weights).Apply(Sqrt);
  return {y / is_used.Select(total, one)};
}

/// By bisection, how many entries of the vector `sorted` are not above each element of `x`.
Term CountNotAbove(Node& node, const Term& sorted, const Term& x) {
  const int64_t known = ShapeOf(sorted).HasRank() ? ShapeOf(sorted)[0] : Shape::kUnknown;
  const uint64_t most = known == Shape::kUnknown ? std::numeric_limits<int32_t>::max() : known;
  const Term length = sorted.Size(0).Reshape({});
  Term count = node.Scalar(0, DataType::Int64).Expand({x.Sizes()});
  for (uint64_t step = std::bit_floor(most); step > 0; step /= 2) {
    const Term next = (count + static_cast<double>(step)).AtMost(length);
    const Term entry = sorted.Gather(0, next - 1);
    count = x.Is(Less, entry).Select(count, next);
  }
  return count;
}

Values ReadBucketize(Node& node) {
  const auto [boundaries] = node.Options<std::vector<float>>();
  Require(std::ranges::is_sorted(boundaries), "the boundaries are not in order");
  const Term x = node.Input(0);
  const DataType type = x.Type() == DataType::Float64 ? DataType::Float64 : DataType::Float32;
  const Term count = CountNotAbove(node, node.Floats(boundaries).Cast(type), x.Cast(type));
  return {count.Cast(DataType::Int32)};
}

/// The keys are in order. A miss gives a row of zero bytes.
Values ReadHashtableLookup(Node& node) {
  RequireRank(node.Input(0), 1, "lookups");
  RequireRank(node.Input(1), 1, "keys");
  const Term wanted = node.IntegerInput(0);
  const Term table = node.PlainInput(2);
  Require(RankOf(table) > 0, "the values are a scalar");
  const Term keys = node.IntegerInput(1).Checked(node.Input(1).Size(0).Is(Equal, table.Size(0)),
                                                 "the keys and the values differ in number");
  const Term rows = CountNotAbove(node, keys, wanted) - 1;
  const Term hits = keys.Gather(0, rows).Is(Equal, wanted);
  return {Along(hits, 0, RankOf(table)).Select(table.Gather(0, rows), table.Number(0)),
          hits.Cast(DataType::UInt8)};
}

Values ReadUnique(Node& node) {
  node.Ignore(0);  // The option repeats the type of the output.
  const UniqueSlices found = FindUnique(node.Input(0, 1, "data").Plain(), 0, false);
  return {found.values, found.owners.Cast(node.OutputEncoding(1).type)};
}

constexpr Translation kLookupTable[] = {
    {"BUCKETIZE", ReadBucketize, OptionsTag{115}},
    {"EMBEDDING_LOOKUP", ReadEmbeddingLookup},
    {"EMBEDDING_LOOKUP_SPARSE", ReadEmbeddingLookupSparse, OptionsTag{20}},
    {"HASHTABLE_LOOKUP", ReadHashtableLookup},
    {"UNIQUE", ReadUnique, OptionsTag{80}},
};

}  // namespace

constexpr Translations kLookupOperators = kLookupTable;

}  // namespace tenon::tflite

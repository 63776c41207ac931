#pragma once

#include "ops/axes.h"
#include "ops/runs.h"

namespace tenon {

/// `ArgReduce` in any encoding. It finds a run of results at a time: adjacent columns of
/// [outer, length, inner], or where the axis is the last, consecutive rows.
class ArgSearch {
 public:
  ArgSearch(const ops::ArgReduce& reduce, const TensorInfo& input)
      : reduce_(reduce),
        split_(SplitAtAxis(input.shape, reduce.axis)),
        reader_({input.type}),
        writer_({reduce.type}) {}

  const ops::ArgReduce& Op() const { return reduce_; }
  const AxisSplit& Split() const { return split_; }

  /// Writes results [begin, end). `find(starts, positions)` does what `Find` does.
  template <class Finder>
  void Run(void* output, int64_t begin, int64_t end, const Finder& find) const {
    const int64_t inner = split_.inner;
    RunBuffer<int64_t> positions;
    for (int64_t count = 0; begin < end; begin += count) {
      count = std::min({kRunLength, end - begin, inner > 1 ? inner - begin % inner : kRunLength});
      find(ElementRun{split_.Index(begin, 0), count, inner > 1 ? 1 : split_.length},
           positions.data());
      writer_.Write(positions.data(), output, {begin, count});
    }
  }

  /// `starts` are the first elements of the lines to search.
  void Find(const void* input, ElementRun starts, int64_t* positions) const;

 private:
  /// Other lines are better searched side by side.
  bool HasLongRows() const { return split_.inner == 1 && split_.length >= 8; }
  int64_t FindInRow(const void* input, int64_t first) const;
  void FindSideBySide(const void* input, ElementRun run, int64_t* positions) const;
  /// The wanted element has the largest rank. NaN beats every number either way.
  void ReadRanks(const void* input, ElementRun run, int64_t* ranks) const;

  bool Beats(int64_t rank, int64_t best) const {
    return reduce_.last_of_ties ? rank >= best : rank > best;
  }

  ops::ArgReduce reduce_;
  AxisSplit split_;
  RunReader reader_;
  RunWriter writer_;
};

}  // namespace tenon

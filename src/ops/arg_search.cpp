#include "ops/arg_search.h"

namespace tenon {

void ArgSearch::Find(const void* input, ElementRun starts, int64_t* positions) const {
  if (!HasLongRows()) {
    return FindSideBySide(input, starts, positions);
  }
  for (int64_t row = 0; row < starts.count; ++row) {
    positions[row] = FindInRow(input, starts.first + row * starts.stride);
  }
}

int64_t ArgSearch::FindInRow(const void* input, int64_t first) const {
  int64_t position = 0;
  RunBuffer<int64_t> ranks;
  int64_t best = INT64_MIN;
  for (int64_t done = 0; done < split_.length; done += kRunLength) {
    const ElementRun run{first + done, std::min(kRunLength, split_.length - done)};
    ReadRanks(input, run, ranks.data());
    for (int64_t index = 0; index < run.count; ++index) {
      position = Beats(ranks[index], best) ? done + index : position;
      best = std::max(best, ranks[index]);
    }
  }
  return position;
}

void ArgSearch::FindSideBySide(const void* input, ElementRun run, int64_t* positions) const {
  RunBuffer<int64_t> best;
  RunBuffer<int64_t> ranks;
  ReadRanks(input, run, best.data());
  std::fill_n(positions, run.count, 0);
  for (int64_t position = 1; position < split_.length; ++position) {
    run.first += split_.inner;
    ReadRanks(input, run, ranks.data());
    for (int64_t line = 0; line < run.count; ++line) {
      // A mask, as the winner follows no pattern that a branch could predict.
      const int64_t wins = -static_cast<int64_t>(Beats(ranks[line], best[line]));
      positions[line] ^= (positions[line] ^ position) & wins;
      best[line] = std::max(best[line], ranks[line]);
    }
  }
}

void ArgSearch::ReadRanks(const void* input, ElementRun run, int64_t* ranks) const {
  reader_.ReadRanks(input, run, ranks);
  if (reduce_.smallest) {
    std::transform(ranks, ranks + run.count, ranks,
                   [has_nan = IsFloat(reader_.Type())](int64_t rank) {
                     return has_nan && rank == INT64_MAX ? rank : ~rank;
                   });
  }
}

}  // namespace tenon

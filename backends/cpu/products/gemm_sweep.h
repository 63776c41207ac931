// A product of a few rows is as slow as its weights are to read. If it is repeated, as in a
// recurrence, and they just exceed the second-level cache, each pass evicts what the next one reads
// first. A pass that starts where the last one ended finds a cache's worth of them still there.
#pragma once

#include <algorithm>

#include "cpu/machine/machine.h"
#include "cpu/products/gemm_pieces.h"

namespace tenon::cpu {

/// The float kernel for a single row takes this many panels at once.
inline constexpr int64_t kPanelsOfOneRow = 4;

/// `RunGemm`, but from the last columns to the first if that could pay. The results are the same.
inline void RunGemmBackwards(const Machine& machine, const GemmKernel& kernel,
                             const GemmBlock& block) {
  constexpr int64_t kMostRows = 4;
  if (block.rows > kMostRows) {
    return RunGemm(kernel, block);
  }
  const int64_t columns = block.end_column - block.first_column;
  const auto bytes =
      static_cast<int64_t>(kernel.packed_bytes(columns, block.segments * block.segment_depth));
  const int64_t cache = machine.cache_bytes;
  if (bytes <= cache / 2 || bytes > 16 * cache) {
    return RunGemm(kernel, block);
  }
  const int64_t step = RoundUp<int64_t>(std::max<int64_t>(columns * (cache / 4) / bytes, 1),
                                        kPanelsOfOneRow * kernel.panel_columns);
  GemmBlock piece = block;
  for (int64_t index = DivideRoundingUp(columns, step) - 1; index >= 0; --index) {
    piece.first_column = block.first_column + index * step;
    RunGemm(kernel, piece);
    piece.end_column = piece.first_column;
  }
}

}  // namespace tenon::cpu

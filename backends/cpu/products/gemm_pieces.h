// Calling a GEMM kernel so that a run can stop in a long product.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/arithmetic.h"
#include "base/interruption.h"
#include "cpu/kernels/kernel_table.h"

namespace tenon::cpu {

/// Longer than other pieces, as a product's kernel may prepare its operands anew for each.
inline constexpr double kProductPieceCycles = 4 * kPieceCycles;

/// `kernel.run(block)` with its work counted: a few panels at a time, if it is long.
inline void RunGemm(const GemmKernel& kernel, const GemmBlock& block) {
  // With few rows, the time goes in reading the weights.
  const int64_t column_cycles =
      (block.rows + 16) * block.segments * block.segment_depth / 16 + block.rows;
  const int64_t columns = block.end_column - block.first_column;
  if (static_cast<double>(column_cycles) * static_cast<double>(columns) <= kProductPieceCycles) {
    CountWork(column_cycles * columns);
    return kernel.run(block);
  }
  const int64_t panel = kernel.panel_columns;
  const auto run = [&](int64_t begin, int64_t end) {
    GemmBlock piece = block;
    piece.first_column = block.first_column + begin * panel;
    piece.end_column = std::min(block.end_column, block.first_column + end * panel);
    kernel.run(piece);
  };
  ForEachPiece(0, DivideRoundingUp(columns, panel), static_cast<double>(column_cycles * panel), run,
               kProductPieceCycles);
}

/// `kernel.pack(weights, packed)` for float32 weights, likewise.
inline void PackFloats(const GemmKernel& kernel, const WeightMatrix& weights, std::byte* packed) {
  const int64_t panel = kernel.panel_columns;
  const auto pack = [&](int64_t begin, int64_t end) {
    WeightMatrix part = weights;
    part.data = static_cast<const float*>(weights.data) + begin * panel * weights.column_stride;
    part.columns = std::min(end * panel, weights.columns) - begin * panel;
    kernel.pack_part(part, {begin * panel, 0, weights.depth}, packed);
  };
  ForEachPiece(0, DivideRoundingUp(weights.columns, panel),
               static_cast<double>(panel * weights.depth), pack);
}

}  // namespace tenon::cpu

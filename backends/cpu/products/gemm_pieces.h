// Calling a GEMM kernel: pointing at its rows, and letting a run stop in a long product or packing.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "base/arithmetic.h"
#include "base/interruption.h"
#include "cpu/kernels/kernel_table.h"

namespace tenon::cpu {

/// Longer than other pieces, as a product's kernel may prepare its operands anew for each.
inline constexpr double kProductPieceCycles = 4 * kPieceCycles;

/// A block takes as long to fetch an operand as to multiply it by this many rows or columns.
inline constexpr double kFetchCost = 12;

/// Fills in one or more evenly spaced pointers. Two at a time, which the compiler does not find at
/// -O2.
inline void PointEvenly(const std::byte* first, int64_t step, int64_t count,
                        const void** pointers) {
  using Pair = uintptr_t __attribute__((vector_size(2 * sizeof(uintptr_t))));
  const auto address = reinterpret_cast<uintptr_t>(first);
  Pair pair = {address, address + step};
#pragma GCC unroll 2
  for (int64_t index = 0; index + 2 <= count; index += 2, pair += 2 * step) {
    std::memcpy(static_cast<void*>(pointers + index), &pair, sizeof(pair));
  }
  pointers[count - 1] = first + (count - 1) * step;
}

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

/// `pack(part, packed)` for all the weights, likewise: a few times `unit` columns at a time.
template <class Pack>
void PackInPieces(const Pack& pack, int64_t unit, const WeightMatrix& weights, int64_t element_size,
                  std::byte* packed) {
  const auto pack_units = [&](int64_t begin, int64_t end) {
    WeightMatrix part = weights;
    part.first_column = begin * unit;
    part.columns = std::min(end * unit, weights.columns) - part.first_column;
    part.data = static_cast<const std::byte*>(weights.data) +
                part.first_column * weights.column_stride * element_size;
    part.formats = weights.formats != nullptr ? weights.formats + part.first_column : nullptr;
    pack(part, packed);
  };
  ForEachPiece(0, DivideRoundingUp(weights.columns, unit),
               static_cast<double>(unit * weights.depth), pack_units);
}

/// For the float GEMM, which has nothing to finish.
inline void PackFloats(const GemmKernel& kernel, const WeightMatrix& weights, std::byte* packed) {
  PackInPieces(kernel.pack, kernel.part_columns, weights, sizeof(float), packed);
}

inline void PackAtOnce(const GemmKernel& kernel, const WeightMatrix& weights, std::byte* packed) {
  kernel.pack(weights, packed);
  if (kernel.finish != nullptr) {
    kernel.finish(weights, packed);
  }
}

}  // namespace tenon::cpu

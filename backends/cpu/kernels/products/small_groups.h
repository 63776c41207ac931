// The float GEMM for a convolution whose groups are no wider than a vector, and have as many inputs
// as outputs. A vector of columns takes all its groups at once, from the same channels of each tap.
// `segment_depth` is a group's width, and the columns are whole vectors.
//
// Weights are packed as [columns / kLanes][depth][kLanes].
#pragma once

#include "cpu/kernels/movement/transpose.h"
#include "cpu/kernels/rows/float_rows.h"

namespace tenon::cpu::TENON_ISA {

/// Enough sums to hide the latency of a multiply-add.
inline constexpr int kGroupRows = 8;

/// In each lane, input `k` of that lane's group.
template <int kWidth>
[[gnu::always_inline]] inline Floats SpreadInput(const float* channels, int k) {
  if constexpr (kWidth >= kLanes) {
    return Splat(channels[k]);
  } else {
    const Floats all = Load(channels);
    return Shuffled(all, all, (LaneNumbers() & -kWidth) + k);
  }
}

/// Past the block's end, its last row is taken again.
template <int kWidth>
void SumGroupTile(const GemmBlock& block, int64_t first_row, int64_t column, float* results,
                  int64_t stride) {
  const int64_t last = block.rows - 1 - first_row;
  const auto* bias = static_cast<const float*>(block.destination.bias);
  const float* weights =
      reinterpret_cast<const float*>(block.weights) + column * block.segments * kWidth;
  Floats sums[kGroupRows];
  TENON_UNROLL
  for (Floats& sum : sums) {
    sum = bias != nullptr ? Load(bias + column) : Floats{};
  }
  const auto accumulate = [&](int64_t highest) __attribute__((always_inline)) {
    const void* const* pointers = block.pointers + first_row;
    for (int64_t tap = 0; tap < block.segments; ++tap, pointers += block.rows) {
      const float* inputs[kGroupRows];
      TENON_UNROLL
      for (int r = 0; r < kGroupRows; ++r) {
        inputs[r] = static_cast<const float*>(pointers[Least(r, highest)]) + column;
      }
      TENON_UNROLL
      for (int k = 0; k < kWidth; ++k, weights += kLanes) {
        const Floats factors = Load(weights);
        TENON_UNROLL
        for (int r = 0; r < kGroupRows; ++r) {
          AddProduct(sums[r], SpreadInput<kWidth>(Opaque(inputs[r]), k), factors);
        }
      }
    }
  };
  last >= kGroupRows - 1 ? accumulate(kGroupRows) : accumulate(last);
  TENON_UNROLL
  for (int r = 0; r < kGroupRows; ++r) {
    Store(results + r * stride, sums[r]);
  }
}

/// Columns that are finished together.
inline constexpr int64_t kGroupColumns = 256;

inline void RunSmallGroups(const GemmBlock& block) {
  const auto narrower = block.segment_depth == 2 ? SumGroupTile<2> : SumGroupTile<4>;
  const auto sum_tile = block.segment_depth == kLanes ? SumGroupTile<kLanes> : narrower;
  auto* sums = reinterpret_cast<float*>(block.scratch);
  for (int64_t first = block.first_column; first < block.end_column; first += kGroupColumns) {
    const int64_t columns = Least(kGroupColumns, block.end_column - first);
    for (int64_t row = 0; row < block.rows; row += kGroupRows) {
      for (int64_t column = 0; column < columns; column += kLanes) {
        sum_tile(block, row, first + column, sums + column, columns);
      }
      FinishFloats(sums, columns, Least(kGroupRows, block.rows - row), first, columns,
                   FloatsFromRow(block.destination, row));
    }
  }
}

inline void PackVectorPanels(const WeightMatrix& weights, std::byte* packed) {
  for (int64_t column = 0; column < weights.columns; column += kLanes) {
    const float* source = static_cast<const float*>(weights.data) + column * weights.column_stride;
    TransposeWords({kLanes,
                    weights.depth,
                    {source, weights.column_stride, false},
                    {},
                    reinterpret_cast<float*>(packed) + column * weights.depth,
                    kLanes});
  }
}

inline constexpr GemmKernel kSmallGroups{
    kGroupRows,
    kLanes,
    [](int64_t columns, int64_t depth) -> size_t { return columns * depth * sizeof(float); },
    PackVectorPanels,
    [](int64_t /*rows*/, int64_t /*depth*/) -> size_t {
      return kGroupRows * kGroupColumns * sizeof(float);
    },
    RunSmallGroups};

}  // namespace tenon::cpu::TENON_ISA

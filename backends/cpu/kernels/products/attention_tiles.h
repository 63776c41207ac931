// Attention's two products, with a query in each lane. Keys and values are then the operands whose
// elements are broadcast, so they are read where they lie and never packed.
#pragma once

#include "cpu/kernels/tiling.h"

namespace tenon::cpu::TENON_ISA {

/// The vectors of queries that a tile has at most. AVX-512 has registers for 6 x 4 sums, which take
/// the fewest loads for each multiply-add.
inline constexpr int kQueryVectors = kLanes == 16 ? 4 : 2;

/// The rows that a tile may write past the end of its product.
inline constexpr int kSpareTileRows = kTileRows;

/// `sums[row] = sums[row] * factors + sum over steps of scalars[row, step] * panel[step]`, where a
/// row of `sums` or of `panel` is the vectors of a tile.
struct QueryProduct {
  int64_t rows;
  int64_t steps;
  const float* scalars;
  int64_t row_stride;
  int64_t step_stride;
  const float* panel;
  float* sums;
  /// Null to start from zero.
  const float* factors;
};

template <int kRows, int kVectors>
struct QueryTile {
  static constexpr int64_t kWidth = int64_t{kVectors} * kLanes;
  using Sums = Floats[kRows][kVectors];

  /// Rows past the product's end repeat its last.
  [[gnu::noinline, gnu::flatten]] static void Run(const QueryProduct& product, int64_t first_row) {
    float* stored = product.sums + first_row * kWidth;
    Sums sums;
    if (product.factors != nullptr) {
      ForEachSum(sums, [&](Floats& sum, int r, int v) {
        sum = Load(stored + r * kWidth + v * kLanes) * Load(product.factors + v * kLanes);
      });
    } else {
      ForEachSum(sums, [](Floats& sum, int, int) { sum = Floats{}; });
    }
    const float* rows[kRows];
    TENON_UNROLL
    for (int r = 0; r < kRows; ++r) {
      rows[r] = product.scalars + Least(first_row + r, product.rows - 1) * product.row_stride;
    }
    const int64_t done = AddByLanes(product, first_row, rows, sums);
    const int64_t stride = product.step_stride;
    const float* end = product.panel + product.steps * kWidth;
    int64_t at = done * stride;
#pragma GCC unroll 2
    for (const float* panel = product.panel + done * kWidth; panel != end; panel += kWidth) {
      Floats queries[kVectors];
      LoadVectors(panel, queries);
      TENON_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const Floats scalar = Splat(rows[r][at]);
        TENON_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          AddProduct(sums[r][v], scalar, queries[v]);
        }
      }
      at += stride;
    }
    ForEachSum(sums,
               [&](Floats& sum, int r, int v) { Store(stored + r * kWidth + v * kLanes, sum); });
  }

#if defined(TENON_MULTIPLIES_BY_LANE)
  /// One load brings four scalars: those of four steps, or of four rows. Returns the steps taken.
  [[gnu::always_inline]] static int64_t AddByLanes(const QueryProduct& product, int64_t first_row,
                                                   const float* const (&rows)[kRows], Sums& sums) {
    int64_t step = 0;
    if (product.step_stride == 1) {
      for (; step + kLanes <= product.steps; step += kLanes) {
        Floats scalars[kRows];
        TENON_UNROLL
        for (int r = 0; r < kRows; ++r) {
          scalars[r] = Load(rows[r] + step);
        }
        ForEachLane([&]<int kLane>() {
          Floats queries[kVectors];
          LoadVectors(product.panel + (step + kLane) * kWidth, queries);
          ForEachSum(sums, [&](Floats& sum, int r, int v) {
            AddLaneProduct<kLane>(sum, scalars[r], queries[v]);
          });
        });
      }
    } else if (product.row_stride == 1 && first_row + kRows <= product.rows) {
      for (; step < product.steps; ++step) {
        Floats scalars[kRows / kLanes];
        Floats queries[kVectors];
        LoadVectors(rows[0] + step * product.step_stride, scalars);
        LoadVectors(product.panel + step * kWidth, queries);
        ForEachLane([&]<int kLane>() {
          TENON_UNROLL
          for (int sum = 0; sum < kRows / kLanes * kVectors; ++sum) {
            AddLaneProduct<kLane>(sums[sum / kVectors * kLanes + kLane][sum % kVectors],
                                  scalars[sum / kVectors], queries[sum % kVectors]);
          }
        });
      }
    }
    return step;
  }

  template <int kLane = 0, class Visit>
  [[gnu::always_inline]] static void ForEachLane(const Visit& visit) {
    if constexpr (kLane < kLanes) {
      visit.template operator()<kLane>();
      ForEachLane<kLane + 1>(visit);
    }
  }
#else
  [[gnu::always_inline]] static int64_t AddByLanes(const QueryProduct& /*product*/,
                                                   int64_t /*first_row*/,
                                                   const float* const (& /*rows*/)[kRows],
                                                   Sums& /*sums*/) {
    return 0;
  }
#endif
};

/// Two heights of tile cover the usual sizes of a head with no row to spare.
template <int kVectors>
void MultiplyQueries(const QueryProduct& product) {
  constexpr int kTall = kVectors == 4 ? 6 : kTileRows;
  constexpr int kShort = 4;
  for (int64_t row = 0; row < product.rows;) {
    const int64_t left = product.rows - row;
    const bool is_short = left <= kShort || (left > kTall && left <= 2 * kShort);
    (is_short ? QueryTile<kShort, kVectors>::Run : QueryTile<kTall, kVectors>::Run)(product, row);
    row += is_short ? kShort : kTall;
  }
}

}  // namespace tenon::cpu::TENON_ISA

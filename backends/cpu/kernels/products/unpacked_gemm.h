// A few rows times a float matrix that is not packed, such as a KV cache. The matrix comes from
// memory once: a piece of it stays in the first-level cache while all the rows pass over it.
#pragma once

#include "cpu/kernels/kernel_table.h"
#include "cpu/kernels/stops.h"
#include "cpu/kernels/vector.h"

namespace tenon::cpu::TENON_ISA {

/// The dot products of a row with `count` columns that are each consecutive, a lane for each.
[[gnu::always_inline]] inline Floats DotProducts(const float* row, const float* columns,
                                                 int64_t stride, int64_t count, int64_t depth) {
  Floats sums[kLanes] = {};
  const auto step = [&](int64_t k, int64_t lanes) __attribute__((always_inline)) {
    const Floats input = LoadUpTo(row + k, lanes);
    const float* column = columns + k;
    TENON_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) {
      sums[lane] = MultiplyAdd(input, LoadUpTo(column, lanes), sums[lane]);
      column = Opaque(column + (lane + 1 < count ? stride : 0));
    }
  };
  int64_t k = 0;
  for (; k + kLanes <= depth; k += kLanes) {
    step(k, kLanes);
  }
  if (k < depth) {
    step(k, depth - k);
  }
  return SumOfEach(sums);
}

inline void MultiplyByColumns(const WeightMatrix& weights, const Rows& rows) {
  const int64_t stride = weights.column_stride;
  const int64_t depth = weights.depth;
  for (int64_t column = 0; column < weights.columns; column += kLanes) {
    AllowStopAtPart(column / kLanes, rows.rows * depth);
    const float* columns = static_cast<const float*>(weights.data) + column * stride;
    const int64_t left = weights.columns - column;
    for (int64_t row = 0; row < rows.rows; ++row) {
      const float* input = static_cast<const float*>(rows.a.data) + row * rows.a.row_stride;
      float* output = static_cast<float*>(rows.output) + row * rows.output_stride + column;
      const Floats sums = left >= kLanes ? DotProducts(input, columns, stride, kLanes, depth)
                                         : DotProducts(input, columns, stride, left, depth);
      StoreUpTo(output, sums, left);
    }
  }
}

/// Some rows of a matrix whose rows are consecutive. Sums wait in the output between pieces.
struct UnpackedPiece {
  static constexpr int64_t kDepth = 32;
  static constexpr int kMostRows = 4;
  static constexpr int kMostVectors = kVectorRegisters / 8;

  /// A single vector may be short.
  template <int kRows, int kVectors>
  void AddTile(int64_t row, int64_t column) const {
    const int64_t lanes = kVectors == 1 ? weights.columns - column : kLanes;
    const int64_t input_stride = rows.a.row_stride;
    const int64_t output_stride = rows.output_stride;
    const float* input = static_cast<const float*>(rows.a.data) + row * input_stride;
    float* output = static_cast<float*>(rows.output) + row * output_stride + column;
    Floats sums[kRows][kVectors];
    TENON_UNROLL
    for (int r = 0; r < kRows; ++r) {
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        sums[r][v] =
            begin == 0 ? Floats{} : LoadUpTo(output + r * output_stride + v * kLanes, lanes);
      }
    }
    for (int64_t k = begin; k < end; ++k) {
      const float* line =
          static_cast<const float*>(weights.data) + k * weights.depth_stride + column;
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const Floats weight = LoadUpTo(line + v * kLanes, lanes);
        TENON_UNROLL
        for (int r = 0; r < kRows; ++r) {
          sums[r][v] = MultiplyAdd(Splat(input[r * input_stride + k]), weight, sums[r][v]);
        }
      }
    }
    TENON_UNROLL
    for (int r = 0; r < kRows; ++r) {
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        StoreUpTo(output + r * output_stride + v * kLanes, sums[r][v], lanes);
      }
    }
  }

  /// For the rows from `row` on, in tiles of `kRows` and then in one that is smaller.
  template <int kRows = kMostRows>
  void AddRows(int64_t row = 0) const {
    for (; row + kRows <= rows.rows; row += kRows) {
      int64_t column = 0;
      for (; column + kMostVectors * kLanes <= weights.columns; column += kMostVectors * kLanes) {
        AddTile<kRows, kMostVectors>(row, column);
      }
      for (; column < weights.columns; column += kLanes) {
        AddTile<kRows, 1>(row, column);
      }
    }
    if constexpr (kRows > 1) {
      AddRows<kRows - 1>(row);
    }
  }

  const WeightMatrix& weights;
  const Rows& rows;
  int64_t begin;
  int64_t end;
};

inline void MultiplyUnpacked(const WeightMatrix& weights, const Rows& rows) {
  if (weights.depth_stride == 1) {
    return MultiplyByColumns(weights, rows);
  }
  constexpr int64_t kDepth = UnpackedPiece::kDepth;
  for (int64_t k = 0; k < weights.depth; k += kDepth) {
    AllowStopAtPart(k / kDepth, rows.rows * weights.columns);
    UnpackedPiece{weights, rows, k, Least(k + kDepth, weights.depth)}.AddRows();
  }
}

}  // namespace tenon::cpu::TENON_ISA

// Rows that are scaled by their own statistics: layer normalization, and attention's weights.
#pragma once

#include "cpu/kernels/rows/along_row.h"
#include "cpu/kernels/rows/row_table.h"
#include "cpu/kernels/vector_math.h"

namespace tenon::cpu::TENON_ISA {

[[gnu::always_inline]] inline Floats Total(const Floats (&sums)[4]) {
  return SumOfLanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

/// The mean of `term(x, row)` along each of `count` <= `kRows` rows, a row in each lane.
template <int kRows, class Term>
[[gnu::always_inline]] inline Floats MeansOfRows(const float* input, const Rows& rows,
                                                 int64_t count, const Term& term) {
  Floats sums[kRows];
  for (int64_t row = 0; row < kRows; ++row) {
    sums[row] =
        SumAlongRow(row < count ? rows.columns : 0, [&](int64_t at, int64_t lanes) TENON_INLINE {
          return term(LoadUpTo(input + row * rows.a.row_stride + at, lanes), row);
        });
  }
  if constexpr (kRows == kLanes) {
    return SumOfEach(sums) / static_cast<float>(rows.columns);
  } else {
    return SumOfLanes(sums[0]) / static_cast<float>(rows.columns);
  }
}

/// Takes one row at a time, or `kLanes`, which share the slow steps between their passes.
template <int kRows>
[[gnu::flatten]] void NormalizeTogether(const Normalization normalization, const Rows rows) {
  for (int64_t first = 0; first < rows.rows; first += kRows) {
    const int64_t count = Least(kRows, rows.rows - first);
    const float* input = static_cast<const float*>(rows.a.data) + first * rows.a.row_stride;
    const Floats means =
        normalization.centers
            ? MeansOfRows<kRows>(input, rows, count, [](Floats x, int64_t) { return x; })
            : Floats{};
    const Floats variances = MeansOfRows<kRows>(input, rows, count, [&](Floats x, int64_t row) {
      return (x - means[row]) * (x - means[row]);
    });
    const Floats factors = 1.0F / SquareRoot(variances + normalization.epsilon);
    for (int64_t row = 0; row < count; ++row, input += rows.a.row_stride) {
      float* output = static_cast<float*>(rows.output) + (first + row) * rows.output_stride;
      const Floats mean = Splat(means[row]);
      const Floats factor = Splat(factors[row]);
      ForEachVector(rows.columns, [&](int64_t at, int64_t lanes) TENON_INLINE {
        __builtin_prefetch(input + kRows * rows.a.row_stride + at);
        Floats y = (LoadUpTo(input + at, lanes) - mean) * factor;
        y = normalization.scales != nullptr ? y * LoadUpTo(normalization.scales + at, lanes) : y;
        y = normalization.biases != nullptr ? y + LoadUpTo(normalization.biases + at, lanes) : y;
        StoreUpTo(output + at, y, lanes);
      });
    }
  }
}

inline void NormalizeRows(const Normalization& normalization, const Rows& rows) {
  constexpr int64_t kLongestShortRow = 16 * kLanes;
  rows.columns <= kLongestShortRow ? NormalizeTogether<kLanes>(normalization, rows)
                                   : NormalizeTogether<1>(normalization, rows);
}

/// Stores `adjust(score, at, lanes)`, and returns the largest in every lane. A NaN may be missed
/// here, and spoils the sum later.
template <class Adjust>
[[gnu::always_inline]] inline Floats AdjustScores(float* scores, int64_t length,
                                                  const Adjust& adjust) {
  const Floats lowest = Splat(-kInfinity);
  Floats peaks[] = {lowest, lowest, lowest, lowest};
  AlongRow(length, [&]<int kCount>(int64_t first, int64_t lanes) {
    TENON_UNROLL
    for (int v = 0; v < kCount; ++v) {
      const int64_t at = first + v * kLanes;
      const Floats score = adjust(LoadUpTo(scores + at, lanes), at, lanes);
      StoreUpTo(scores + at, score, lanes);
      peaks[v] = Max(KeepFirst(score, lanes, lowest), peaks[v]);
    }
  });
  const Floats lanes = Max(Max(peaks[0], peaks[1]), Max(peaks[2], peaks[3]));
  return CombineLanes(lanes, Max);
}

/// All the rows' peaks come first, in `shares`, so that no row's exponentials wait for its own.
[[gnu::flatten]] inline void WeighScores(const ScoreRows& shared) {
  const ScoreRows rows = shared;
  const Floats scale = Splat(rows.scale);
  const auto length_of = [&](int64_t row) {
    return Most(0, Least(rows.diagonal + row, rows.columns));
  };
  for (int64_t row = 0; row < rows.rows; ++row) {
    float* scores = rows.scores + row * rows.stride;
    if (rows.bias.data == nullptr) {
      rows.shares[row] = AdjustScores(scores, length_of(row),
                                      [=](Floats x, int64_t, int64_t) { return x * scale; })[0];
    } else {
      const float* bias = static_cast<const float*>(rows.bias.data) + row * rows.bias.row_stride;
      rows.shares[row] =
          AdjustScores(scores, length_of(row), [=](Floats x, int64_t at, int64_t lanes) {
            return MultiplyAdd(x, scale, LoadUpTo(bias + at, lanes));
          })[0];
    }
  }
  // With a sum of at most 1, the weights' product with the values cannot overflow.
  const auto halvings = static_cast<float>(64 - __builtin_clzll(rows.columns));
  for (int64_t row = 0; row < rows.rows; ++row) {
    float* scores = rows.scores + row * rows.stride;
    const Floats peak = Splat(rows.shares[row]);
    Floats sums[4] = {};
    const int64_t length = length_of(row);
    AlongRow(length, [&]<int kCount>(int64_t first, int64_t lanes) {
      Floats x[kCount];
      TENON_UNROLL
      for (int v = 0; v < kCount; ++v) {
        x[v] = peak - LoadUpTo(scores + first + v * kLanes, lanes);
      }
      AddExpOfNegated(0, x, halvings);
      TENON_UNROLL
      for (int v = 0; v < kCount; ++v) {
        StoreUpTo(scores + first + v * kLanes, x[v], lanes);
        sums[v] += KeepFirst(x[v], lanes, Floats{});
      }
    });
    rows.shares[row] = length > 0 ? 1 / Total(sums)[0] : 0;
    for (int64_t column = length; column < rows.columns; column += kLanes) {
      StoreUpTo(scores + column, Floats{}, rows.columns - column);
    }
  }
}

}  // namespace tenon::cpu::TENON_ISA

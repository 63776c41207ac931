// Rows that are scaled by their own statistics: layer normalization, and attention's weights.
#pragma once

#include "cpu/kernels/rows/reduction.h"
#include "cpu/kernels/vector_math.h"

namespace tenon::cpu::TENON_ISA {

/// Calls `visit<vectors>(first, lanes)` for groups of four whole vectors, whose steps can overlap,
/// and then for single ones. The last may have fewer lanes.
template <class Visit>
[[gnu::always_inline]] inline void AlongRow(int64_t length, const Visit& visit) {
  int64_t first = 0;
  for (; first + 4 * kLanes <= length; first += 4 * kLanes) {
    visit.template operator()<4>(first, kLanes);
  }
  for (; first + kLanes <= length; first += kLanes) {
    visit.template operator()<1>(first, kLanes);
  }
  if (first < length) {
    visit.template operator()<1>(first, length - first);
  }
}

[[gnu::always_inline]] inline Floats Total(const Floats (&sums)[4]) {
  return Reducer<ops::ReduceFunction::Sum>::AcrossLanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

/// The mean of `term(x)`, in every lane.
template <class Term>
[[gnu::always_inline]] inline Floats MeanOfRow(const float* row, int64_t length, const Term& term) {
  Floats total{};
  for (int64_t start = 0; start < length; start += kPartialSumTerms * 2 * kLanes) {
    Floats sums[4] = {};
    AlongRow(Least(length - start, kPartialSumTerms * 2 * kLanes),
             [&]<int kCount>(int64_t first, int64_t lanes) {
               TENON_UNROLL
               for (int v = 0; v < kCount; ++v) {
                 sums[v] += KeepFirst(term(LoadUpTo(row + start + first + v * kLanes, lanes)),
                                      lanes, Floats{});
               }
             });
    total += Total(sums);
    AllowStopAt(start);
  }
  return total / static_cast<float>(length);
}

[[gnu::flatten]] inline void NormalizeRows(const Normalization& shared, const Rows& rows) {
  const Normalization normalization = shared;
  const int64_t length = rows.columns;
  for (int64_t row = 0; row < rows.rows; ++row) {
    const float* input = static_cast<const float*>(rows.a.data) + row * rows.a.row_stride;
    float* output = static_cast<float*>(rows.output) + row * rows.output_stride;
    const Floats mean =
        normalization.centers ? MeanOfRow(input, length, [](Floats x) { return x; }) : Floats{};
    const Floats variance =
        MeanOfRow(input, length, [mean](Floats x) { return (x - mean) * (x - mean); });
    const Floats factor = 1.0F / SquareRoot(variance + normalization.epsilon);
    AlongRow(length, [&]<int kCount>(int64_t first, int64_t lanes) {
      AllowStopAt(first);
      TENON_UNROLL
      for (int v = 0; v < kCount; ++v) {
        const int64_t at = first + v * kLanes;
        Floats y = (LoadUpTo(input + at, lanes) - mean) * factor;
        y = normalization.scales != nullptr ? y * LoadUpTo(normalization.scales + at, lanes) : y;
        y = normalization.biases != nullptr ? y + LoadUpTo(normalization.biases + at, lanes) : y;
        StoreUpTo(output + at, y, lanes);
      }
    });
  }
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

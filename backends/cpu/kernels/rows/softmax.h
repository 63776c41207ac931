// The float softmax. The largest input is subtracted before `beta` multiplies, which is exact where
// it matters most, and cannot overflow. The search for it passes over NaN, which spoils the sum.
#pragma once

#include "cpu/kernels/movement/transpose.h"
#include "cpu/kernels/rows/candidates.h"
#include "cpu/kernels/vector_math.h"

namespace tenon::cpu::TENON_ISA {

// For a logarithm the peaks' terms, which are 1, are counted apart from the others, so that a sum
// close to 1 keeps its small part.

inline Floats PeakTerm(Floats x, Floats peak) {
  return x == peak ? Splat(1) : Floats{};
}

inline Floats OtherTerm(Floats x, Floats peak, float beta) {
  return x - peak == 0 ? Floats{} : ExpOfNegative((x - peak) * beta);
}

/// Along consecutive elements. A few short rows take each step together, so that none waits for its
/// own peak or sum.
[[gnu::flatten]] inline void SoftmaxOfRows(const SoftmaxSlice slice) {
  constexpr int64_t kMostRows = 8;
  constexpr int64_t kElementsTogether = 2048;
  const int64_t length = slice.length;
  const int64_t together = Most(1, Least(kMostRows, kElementsTogether / length));
  const float beta = slice.softmax.beta;
  const float sign = beta < 0 ? -1 : 1;
  for (int64_t first = 0; first < slice.outer; first += together) {
    const int64_t rows = Least(together, slice.outer - first);
    const float* const inputs = slice.input + first * length;
    float* const outputs = slice.output + first * length;
    float peaks[kMostRows];
    float totals[kMostRows];
    for (int64_t row = 0; row < rows; ++row) {
      peaks[row] = sign * LargestAlongRow(length, [&](int64_t at, int64_t lanes) TENON_INLINE {
                     return sign * LoadUpTo(inputs + row * length + at, lanes);
                   })[0];
    }
    for (int64_t row = 0; row < rows; ++row) {
      const Floats peak = Splat(peaks[row]);
      const auto total = [&](const auto& term) TENON_INLINE {
        return SumOfLanes(SumAlongRow(length, [&](int64_t at, int64_t lanes) TENON_INLINE {
          __builtin_prefetch(inputs + (row + rows) * length + at);
          return term(LoadUpTo(inputs + row * length + at, lanes), at, lanes);
        }))[0];
      };
      if (slice.softmax.logarithm) {
        const float ones = total([=](Floats x, int64_t, int64_t) { return PeakTerm(x, peak); });
        totals[row] = __builtin_log1pf(
            total([=](Floats x, int64_t, int64_t) { return OtherTerm(x, peak, beta); }) +
            (ones - 1));
      } else {
        totals[row] = 1 / total([&](Floats x, int64_t at, int64_t lanes) TENON_INLINE {
                        const Floats term = ExpOfNegative((x - peak) * beta);
                        StoreUpTo(outputs + row * length + at, term, lanes);
                        return term;
                      });
      }
    }
    for (int64_t row = 0; row < rows; ++row) {
      const float* input = inputs + row * length;
      float* output = outputs + row * length;
      ForEachVector(length, [=, peak = peaks[row], total = totals[row]](int64_t at, int64_t lanes) {
        StoreUpTo(output + at,
                  slice.softmax.logarithm ? (LoadUpTo(input + at, lanes) - peak) * beta - total
                                          : LoadUpTo(output + at, lanes) * total,
                  lanes);
      });
    }
  }
}

/// `kCount` vectors of independent columns, each of `lanes`.
template <int kCount>
[[gnu::always_inline]] inline void SoftmaxOfVectors(const SoftmaxSlice& slice, int64_t column,
                                                    int64_t lanes) {
  const float beta = slice.softmax.beta;
  const float sign = beta < 0 ? -1 : 1;
  const auto at = [&](int64_t row, int v)
                      TENON_INLINE { return row * slice.inner + column + v * kLanes; };
  const auto input = [&](int64_t row, int v)
                         TENON_INLINE { return LoadUpTo(slice.input + at(row, v), lanes); };
  const auto for_each = [&](int64_t rows, const auto& visit) TENON_INLINE {
    for (int64_t row = 0; row < rows; ++row) {
      AllowStopAt(row * kLanes);
      TENON_UNROLL
      for (int v = 0; v < kCount; ++v) {
        visit(row, v);
      }
    }
  };
  Floats peaks[kCount];
  Floats totals[kCount] = {};
  for_each(1, [&](int64_t, int v) TENON_INLINE { peaks[v] = Splat(-kInfinity); });
  for_each(slice.length, [&](int64_t row, int v)
                             TENON_INLINE { peaks[v] = Max(sign * input(row, v), peaks[v]); });
  for_each(1, [&](int64_t, int v) TENON_INLINE { peaks[v] *= sign; });
  if (slice.softmax.logarithm) {
    Floats ones[kCount] = {};
    SumDownColumns(slice.length, ones, [&](int64_t row, int v) TENON_INLINE {
      return PeakTerm(input(row, v), peaks[v]);
    });
    SumDownColumns(slice.length, totals, [&](int64_t row, int v) TENON_INLINE {
      return OtherTerm(input(row, v), peaks[v], beta);
    });
    for_each(1, [&](int64_t, int v)
                    TENON_INLINE { totals[v] = LogOfOnePlus(totals[v] + (ones[v] - 1.0F)); });
    return for_each(slice.length, [&](int64_t row, int v) TENON_INLINE {
      StoreUpTo(slice.output + at(row, v), (input(row, v) - peaks[v]) * beta - totals[v], lanes);
    });
  }
  SumDownColumns(slice.length, totals, [&](int64_t row, int v) TENON_INLINE {
    const Floats term = ExpOfNegative((input(row, v) - peaks[v]) * beta);
    StoreUpTo(slice.output + at(row, v), term, lanes);
    return term;
  });
  for_each(1, [&](int64_t, int v) TENON_INLINE { totals[v] = 1.0F / totals[v]; });
  for_each(slice.length, [&](int64_t row, int v) TENON_INLINE {
    float* output = slice.output + at(row, v);
    StoreUpTo(output, LoadUpTo(output, lanes) * totals[v], lanes);
  });
}

[[gnu::flatten]] inline void SoftmaxOfColumns(const SoftmaxSlice slice) {
  AlongRow(slice.columns, [&]<int kCount>(int64_t column, int64_t lanes)
                              TENON_INLINE { SoftmaxOfVectors<kCount>(slice, column, lanes); });
}

inline constexpr int64_t kShortSoftmax = 63;

/// A short row, as of a pixel's classes, is better off as a column among others, where no lane is
/// idle and none has to be combined.
inline void SoftmaxOfShortRows(const SoftmaxSlice& slice) {
  constexpr int64_t kRows = 4 * kLanes;
  float columns[kShortSoftmax * kRows];
  const int64_t length = slice.length;
  const int64_t together = kShortSoftmax / length * kRows;
  for (int64_t row = 0; row < slice.outer; row += together) {
    const int64_t rows = Least(together, slice.outer - row);
    TransposeWords({rows, length, {slice.input + row * length, length, false}, {}, columns, rows});
    SoftmaxOfColumns({columns, columns, 1, length, rows, slice.softmax});
    TransposeWords({length, rows, {columns, rows, false}, {}, slice.output + row * length, length});
  }
}

inline void Softmax(const SoftmaxSlice& whole) {
  if (whole.inner == 1) {
    return whole.length > 0 && whole.length <= kShortSoftmax ? SoftmaxOfShortRows(whole)
                                                             : SoftmaxOfRows(whole);
  }
  SoftmaxSlice slice = whole;
  for (int64_t index = 0; index < whole.outer; ++index) {
    SoftmaxOfColumns(slice);
    slice.input += slice.length * slice.inner;
    slice.output += slice.length * slice.inner;
  }
}

}  // namespace tenon::cpu::TENON_ISA

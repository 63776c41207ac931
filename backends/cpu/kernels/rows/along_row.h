// Walking a row several vectors at a time.
#pragma once

#include <utility>

#include "cpu/kernels/stops.h"

/// For a lambda that these loops call. g++ would leave a large one a function, flattened or not.
#define TENON_INLINE __attribute__((always_inline))

namespace tenon::cpu::TENON_ISA {

/// Terms that are summed apart before they join the total, which keeps a long sum's error small.
inline constexpr int64_t kPartialSumTerms = 256;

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

/// Calls `visit(at, lanes)` for each vector of a row, with stops on the way if that is very long.
template <class Visit>
[[gnu::always_inline]] inline void ForEachVector(int64_t length, const Visit& visit) {
  AlongRow(length, [&]<int kCount>(int64_t first, int64_t lanes) TENON_INLINE {
    AllowStopAt(first);
    TENON_UNROLL
    for (int v = 0; v < kCount; ++v) {
      visit(first + v * kLanes, lanes);
    }
  });
}

/// The sum of `term(at, lanes)` over a row's vectors, with lanes still to be added.
template <class Term>
[[gnu::always_inline]] inline Floats SumAlongRow(int64_t length, const Term& term) {
  Floats total{};
  for (int64_t start = 0; start < length; start += kPartialSumTerms * 2 * kLanes) {
    Floats sums[4] = {};
    AlongRow(Least(length - start, kPartialSumTerms * 2 * kLanes),
             [&]<int kCount>(int64_t first, int64_t lanes) TENON_INLINE {
               TENON_UNROLL
               for (int v = 0; v < kCount; ++v) {
                 const Floats terms = term(start + first + v * kLanes, lanes);
                 sums[v] += lanes == kLanes ? terms : KeepFirst(terms, lanes, Floats{});
               }
             });
    total += (sums[0] + sums[1]) + (sums[2] + sums[3]);
    AllowStopAt(start);
  }
  return total;
}

/// Adds `term(row, vector)` down `rows` rows to each of `totals`.
template <int kCount, class Term>
[[gnu::always_inline]] inline void SumDownColumns(int64_t rows, Floats (&totals)[kCount],
                                                  const Term& term) {
  for (int64_t start = 0; start < rows; start += kPartialSumTerms) {
    Floats parts[kCount] = {};
    for (int64_t row = start; row < Least(rows, start + kPartialSumTerms); ++row) {
      TENON_UNROLL
      for (int v = 0; v < kCount; ++v) {
        parts[v] += term(row, v);
      }
    }
    TENON_UNROLL
    for (int v = 0; v < kCount; ++v) {
      totals[v] += parts[v];
    }
    AllowStopAt(start * kLanes);
  }
}

/// The sum of the lanes, in every lane.
[[gnu::always_inline]] inline Floats SumOfLanes(Floats x) {
  return Splat(CombineLanes(x, [](Floats a, Floats b) { return a + b; })[0]);
}

/// `source[offsets[lane]]` in each lane.
[[gnu::always_inline]] inline Floats Gathered(const float* source, const int32_t* offsets) {
  return [=]<int... kLane>(std::integer_sequence<int, kLane...>) TENON_INLINE {
    return Floats{source[offsets[kLane]]...};
  }(std::make_integer_sequence<int, kLanes>());
}

}  // namespace tenon::cpu::TENON_ISA

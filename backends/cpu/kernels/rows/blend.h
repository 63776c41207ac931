// Interpolation along one axis, of which a resize is a few.
#pragma once

#include "cpu/kernels/rows/byte_rows.h"

namespace tenon::cpu::TENON_ISA {

/// Stores min(`left`, `kByteLanes`) sums at element `at` of the output.
[[gnu::always_inline]] inline void StoreBlended(const Blend& blend, const Narrower& narrow,
                                                Halves<Floats> sums, int64_t at, int64_t left) {
  if (blend.narrowing != nullptr) {
    StoreUpTo(static_cast<uint8_t*>(blend.output) + at,
              narrow({sums.low * blend.scale, sums.high * blend.scale}), left);
  } else {
    StoreHalves(static_cast<float*>(blend.output) + at, sums, left);
  }
}

/// Along the innermost axis, where a slice is one element.
inline void BlendElements(const Blend& blend, const Narrower& narrow) {
  for (int64_t first = 0; first < blend.positions; first += kByteLanes) {
    float sums[kByteLanes] = {};
    const int64_t count = Least(kByteLanes, blend.positions - first);
    for (int64_t lane = 0, tap = first * blend.taps; lane < count; ++lane) {
      float sum = 0;
      for (const int64_t end = tap + blend.taps; tap < end; ++tap) {
        sum += blend.weights[tap] * blend.input[blend.indices[tap]];
      }
      sums[lane] = sum;
    }
    StoreBlended(blend, narrow, LoadBoth<Floats>(sums), first, count);
  }
}

/// Whole vectors of one row under the two taps of a linear interpolation. Returns how many columns.
[[gnu::always_inline]] inline int64_t BlendPair(const Blend& blend, const Narrower& narrow,
                                                const float* first, const float* second,
                                                const float* weights, int64_t at) {
  const Floats first_weight = Splat(weights[0]);
  const Floats second_weight = Splat(weights[1]);
  const auto sum = [&](int64_t column) {
    return Floats{} + first_weight * Load(first + column) + second_weight * Load(second + column);
  };
  int64_t column = 0;
  for (; column + kByteLanes <= blend.columns; column += kByteLanes) {
    StoreBlended(blend, narrow, {sum(column), sum(column + kLanes)}, at + column, kByteLanes);
  }
  return column;
}

inline void BlendSlices(const Blend& shared) {
  const Blend blend = shared;
  const Narrower narrow(blend.narrowing != nullptr ? *blend.narrowing : Narrowing{});
  const int64_t slice = blend.rows * blend.columns;
  if (slice == 1 && blend.position_stride == 1) {
    return BlendElements(blend, narrow);
  }
  for (int64_t position = 0; position < blend.positions; ++position) {
    const int64_t* indices = blend.indices + position * blend.taps;
    const float* weights = blend.weights + position * blend.taps;
    for (int64_t row = 0; row < blend.rows; ++row) {
      const float* line = blend.input + row * blend.columns;
      const int64_t at = position * blend.position_stride + row * blend.row_stride;
      int64_t column = blend.taps == 2 ? BlendPair(blend, narrow, line + indices[0] * slice,
                                                   line + indices[1] * slice, weights, at)
                                       : 0;
      for (; column < blend.columns; column += kByteLanes) {
        const int64_t left = blend.columns - column;
        const float* input = line + column;
        Halves<Floats> sums{};
        for (int64_t tap = 0; tap < blend.taps; ++tap) {
          const Halves<Floats> values = LoadHalves<Floats>(input, indices[tap] * slice, left);
          sums.low += weights[tap] * values.low;
          sums.high += weights[tap] * values.high;
        }
        StoreBlended(blend, narrow, sums, at + column, left);
      }
    }
  }
}

}  // namespace tenon::cpu::TENON_ISA

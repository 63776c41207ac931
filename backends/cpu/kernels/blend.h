// Interpolation along one axis, of which a resize is a few.
#pragma once

#include "cpu/kernels/byte_rows.h"

namespace tenon::cpu::TENON_ISA {

/// Stores min(`left`, `kWide`) sums at element `at` of the output.
[[gnu::always_inline]] inline void StoreBlended(const Blend& blend, const Narrower& narrow,
                                                Halves<Floats> sums, int64_t at, int64_t left) {
  if (blend.narrowing != nullptr) {
    StoreUpTo(static_cast<uint8_t*>(blend.output) + at,
              narrow({sums.low * blend.scale, sums.high * blend.scale}), left);
    return;
  }
  StoreUpTo(static_cast<float*>(blend.output) + at, sums.low, left);
  if (left > kLanes) {
    StoreUpTo(static_cast<float*>(blend.output) + at + kLanes, sums.high, left - kLanes);
  }
}

/// Along the innermost axis, where a slice is one element.
inline void BlendElements(const Blend& blend, const Narrower& narrow) {
  for (int64_t first = 0; first < blend.positions; first += kWide) {
    float sums[kWide] = {};
    const int64_t count = Least(kWide, blend.positions - first);
    for (int64_t lane = 0, tap = first * blend.taps; lane < count; ++lane) {
      float sum = 0;
      for (const int64_t end = tap + blend.taps; tap < end; ++tap) {
        sum += blend.weights[tap] * blend.input[blend.indices[tap]];
      }
      sums[lane] = sum;
    }
    StoreBlended(blend, narrow, Load<Halves<Floats>>(sums), first, count);
  }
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
      for (int64_t column = 0; column < blend.columns; column += kWide) {
        const int64_t left = blend.columns - column;
        const float* input = blend.input + row * blend.columns + column;
        Halves<Floats> sums{};
        for (int64_t tap = 0; tap < blend.taps; ++tap) {
          const Halves<Floats> values = LoadHalves<Floats>(input, indices[tap] * slice, left);
          sums.low += weights[tap] * values.low;
          sums.high += weights[tap] * values.high;
        }
        StoreBlended(blend, narrow, sums,
                     position * blend.position_stride + row * blend.row_stride + column, left);
      }
    }
  }
}

}  // namespace tenon::cpu::TENON_ISA

// Interpolation along one axis, of which a resize is a few.
#pragma once

#include "cpu/kernels/rows/along_row.h"
#include "cpu/kernels/rows/byte_rows.h"
#include "cpu/kernels/rows/whole_blend.h"

namespace tenon::cpu::TENON_ISA {

/// Stores min(`left`, `kByteLanes`) sums at element `at` of the output.
template <bool kNarrows>
[[gnu::always_inline]] inline void StoreBlended(const Blend& blend, const Narrower& narrow,
                                                Halves<Floats> sums, int64_t at, int64_t left) {
  if constexpr (kNarrows) {
    StoreUpTo(static_cast<uint8_t*>(blend.output) + at,
              narrow({sums.low * blend.scale, sums.high * blend.scale}), left);
  } else {
    StoreHalves(static_cast<float*>(blend.output) + at, sums, left);
  }
}

/// Along the innermost axis, where a slice is one element.
template <bool kNarrows>
void BlendElements(const Blend& blend, const Narrower& narrow) {
  for (int64_t first = 0; first < blend.positions; first += kByteLanes) {
    float sums[kByteLanes] = {};
    const int64_t count = Least(kByteLanes, blend.positions - first);
    for (int64_t lane = 0, tap = first * blend.taps; lane < count; ++lane) {
      float sum = 0;
      for (const int64_t end = tap + blend.taps; tap < end; ++tap) {
        sum += blend.weights[tap] * static_cast<const float*>(blend.input)[blend.indices[tap]];
      }
      sums[lane] = sum;
    }
    StoreBlended<kNarrows>(blend, narrow, LoadBoth<Floats>(sums), first, count);
  }
}

/// Some columns of one position, with the `kTaps` taps of a linear or a cubic interpolation, or any
/// number for 0.
template <int kTaps, bool kNarrows>
[[gnu::always_inline]] inline void BlendPosition(const Blend& blend, const Narrower& narrow,
                                                 int64_t position, int64_t begin, int64_t end) {
  const int64_t taps = kTaps != 0 ? kTaps : blend.taps;
  const int64_t slice = blend.rows * blend.columns;
  const int64_t* indices = blend.indices + position * taps;
  const float* weights = blend.weights + position * taps;
  // Copies, which the stores cannot alias.
  int64_t known_offsets[kTaps + 1];
  float known_weights[kTaps + 1];
  TENON_UNROLL
  for (int tap = 0; tap < kTaps; ++tap) {
    known_offsets[tap] = indices[tap] * slice;
    known_weights[tap] = weights[tap];
  }
  const auto sum = [&](const float* input, int64_t left) TENON_INLINE {
    Halves<Floats> sums{};
    _Pragma("GCC unroll 4") for (int64_t tap = 0; tap < taps; ++tap) {
      const float weight = kTaps != 0 ? known_weights[tap] : weights[tap];
      const Halves<Floats> values =
          LoadHalves<Floats>(input, kTaps != 0 ? known_offsets[tap] : indices[tap] * slice, left);
      // Adding to zero only decides the sign of a zero.
      const bool is_first = kNarrows && kTaps != 0 && tap == 0;
      sums.low = is_first ? weight * values.low : sums.low + weight * values.low;
      sums.high = is_first ? weight * values.high : sums.high + weight * values.high;
    }
    return sums;
  };
  for (int64_t row = 0; row < blend.rows; ++row) {
    const float* line = static_cast<const float*>(blend.input) + row * blend.columns;
    const int64_t at = position * blend.position_stride + row * blend.row_stride;
    int64_t column = begin;
    for (; column + kByteLanes <= end; column += kByteLanes) {
      StoreBlended<kNarrows>(blend, narrow, sum(line + column, kByteLanes), at + column,
                             kByteLanes);
    }
    if (const int64_t left = end - column; left > 0) {
      StoreBlended<kNarrows>(blend, narrow, sum(line + column, left), at + column, left);
    }
  }
}

/// Neighbouring positions read the same slices, so long ones go in pieces that stay in the
/// first-level cache.
template <int kTaps, bool kNarrows>
[[gnu::flatten]] void BlendPositions(const Blend blend, const Narrower narrow) {
  const int64_t piece = blend.rows == 1 ? 2048 : blend.columns;
  for (int64_t begin = 0; begin < blend.columns; begin += piece) {
    for (int64_t position = 0; position < blend.positions; ++position) {
      BlendPosition<kTaps, kNarrows>(blend, narrow, position, begin,
                                     Least(begin + piece, blend.columns));
    }
  }
}

template <bool kNarrows>
void BlendSlicesTo(const Blend& blend, const Narrower& narrow) {
  if (blend.rows * blend.columns == 1 && blend.position_stride == 1) {
    return BlendElements<kNarrows>(blend, narrow);
  }
  (blend.taps == 2   ? BlendPositions<2, kNarrows>
   : blend.taps == 4 ? BlendPositions<4, kNarrows>
                     : BlendPositions<0, kNarrows>)(blend, narrow);
}

inline void BlendSlices(const Blend& blend) {
  if (blend.whole_weights != nullptr) {
    return BlendWhole(blend);
  }
  blend.narrowing != nullptr ? BlendSlicesTo<true>(blend, Narrower(*blend.narrowing))
                             : BlendSlicesTo<false>(blend, Narrower({}));
}

/// `pick(first, offsets)` reads a tap's lanes.
template <class Pick>
[[gnu::always_inline]] inline void BlendPicked(const ElementBlend blend, float* output,
                                               const Pick& pick) {
  for (int64_t at = 0, tap = 0; at < blend.output_length; at += kLanes) {
    Floats sum{};
    for (const int64_t end = tap + blend.taps; tap < end; ++tap) {
      const Floats values = pick(blend.firsts[tap], blend.offsets + tap * kLanes);
      sum = blend.weights != nullptr ? sum + Load(blend.weights + tap * kLanes) * values : values;
    }
    StoreUpTo(output + at, sum, blend.output_length - at);
  }
}

/// Where a line grows or shrinks a little, a tap's lanes are a shuffle of one or two vectors.
[[gnu::flatten]] inline void BlendAlongLine(const ElementBlend& blend, const float* input,
                                            float* output) {
  const int64_t length = blend.input_length;
  if (blend.reach < kLanes) {
    BlendPicked(blend, output, [=](int64_t first, const int32_t* offsets) {
      const Floats window = LoadUpTo(input + first, length - first);
      return Shuffled(window, window, Load<Ints>(offsets));
    });
  } else if (blend.reach < 2 * kLanes) {
    BlendPicked(blend, output, [=](int64_t first, const int32_t* offsets) {
      const Halves<Floats> window = LoadHalves<Floats>(input, first, length - first);
      return Shuffled(window.low, window.high, Load<Ints>(offsets));
    });
  } else {
    BlendPicked(blend, output, [=](int64_t first, const int32_t* offsets) {
      return Gathered(input + first, offsets);
    });
  }
}

}  // namespace tenon::cpu::TENON_ISA

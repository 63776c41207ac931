// Linear interpolation of bytes whose weights are whole multiples of 1/256 over both axes together,
// as when an image doubles. Floats would sum those without rounding, so 16-bit integers give the
// same bits. Their sums may wrap, since only the result's byte is wanted.
#pragma once

#include <utility>

#include "cpu/kernels/rows/byte_rows.h"

namespace tenon::cpu::TENON_ISA {

using WrappingShorts = uint16_t __attribute__((vector_size(sizeof(Shorts))));

inline void CenterBytes(const ByteFormat& format, const Rows& rows) {
  ForEachByteVector<uint8_t, int16_t>(
      rows, [widen = Widener(format)](const uint8_t* input, int16_t* output, int64_t left) {
        Store(output, widen.ToShorts(LoadUpTo(input, left)));
      });
}

/// The two slices of one position, and their weights.
class WholeTaps {
 public:
  WholeTaps(const Blend& blend, int64_t position)
      : first_(static_cast<const int16_t*>(blend.input) + blend.indices[2 * position]),
        second_(static_cast<const int16_t*>(blend.input) + blend.indices[2 * position + 1]),
        first_weight_(blend.whole_weights[2 * position] + WrappingShorts{}),
        second_weight_(blend.whole_weights[2 * position + 1] + WrappingShorts{}) {}

  WrappingShorts Sum(int64_t at) const {
    return Load<WrappingShorts>(first_ + at) * first_weight_ +
           Load<WrappingShorts>(second_ + at) * second_weight_;
  }

 private:
  const int16_t* first_;
  const int16_t* second_;
  WrappingShorts first_weight_;
  WrappingShorts second_weight_;
};

/// Each run of stores may pass its end, so the runs go from left to right.
[[gnu::flatten]] inline void BlendToShorts(const Blend blend) {
  auto* output = static_cast<int16_t*>(blend.output);
  for (int64_t position = 0; position < blend.positions; ++position, output += blend.columns) {
    const WholeTaps taps(blend, position);
    int64_t column = 0;
    do {
      Store(output + column, taps.Sum(column));
    } while ((column += kByteLanes) < blend.columns);
  }
}

template <size_t... kLane>
auto HighBytes(WrappingShorts low, WrappingShorts high, std::index_sequence<kLane...> /*lanes*/) {
  using Both = uint8_t __attribute__((vector_size(sizeof(Shorts))));
  return __builtin_shufflevector(reinterpret_cast<Both>(low), reinterpret_cast<Both>(high),
                                 (2 * kLane + 1)...);
}

[[gnu::flatten]] inline void BlendToBytes(const Blend blend) {
  const auto zero_point = static_cast<uint8_t>(blend.narrowing->zero_point);
  for (int64_t position = 0; position < blend.positions; ++position) {
    const WholeTaps taps(blend, position);
    // The high byte is the nearest whole number, and the even one at a tie.
    const auto rounded = [&](int64_t at) {
      const WrappingShorts sum = taps.Sum(at) + 127;
      return sum + (sum >> 8 & 1);
    };
    const auto bytes = [&](int64_t at) {
      return HighBytes(rounded(at), rounded(at + kByteLanes),
                       std::make_index_sequence<2 * kByteLanes>()) +
             zero_point;
    };
    for (int64_t row = 0; row < blend.rows; ++row) {
      auto* output = static_cast<uint8_t*>(blend.output) + position * blend.position_stride +
                     row * blend.row_stride;
      const int64_t first = row * blend.columns;
      int64_t column = 0;
      for (; column + 2 * kByteLanes <= blend.columns; column += 2 * kByteLanes) {
        Store(output + column, bytes(first + column));
      }
      if (column < blend.columns) {
        StoreUpTo(output + column, bytes(first + column), blend.columns - column);
      }
    }
  }
}

inline void BlendWhole(const Blend& blend) {
  blend.narrowing != nullptr ? BlendToBytes(blend) : BlendToShorts(blend);
}

}  // namespace tenon::cpu::TENON_ISA

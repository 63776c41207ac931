// The two passes that quantize rows of floats, each by its own range.
#pragma once

#include "cpu/kernels/rows/byte_rows.h"

namespace tenon::cpu::TENON_ISA {

/// The bits of floats, ordered as signed integers, have the highest positive one on top, and as
/// unsigned ones the lowest negative. A NaN lies beyond the infinity of its sign, so none is lost.
struct RangeBits {
  Ints highest{};
  Wrapping lowest = 0x80000000U + Wrapping{};

  void Add(Ints high, Wrapping low) {
    highest = highest > high ? highest : high;
    lowest = lowest > low ? lowest : low;
  }
  void Add(Floats x) { Add(reinterpret_cast<Ints>(x), reinterpret_cast<Wrapping>(x)); }
};

inline void FindRanges(const Rows& given) {
  const Rows rows = given;
  for (int64_t row = 0; row < rows.rows; ++row) {
    const float* input = static_cast<const float*>(rows.a.data) + row * rows.a.row_stride;
    RangeBits even;
    RangeBits odd;
    int64_t column = 0;
    for (; column + 2 * kLanes <= rows.columns; column += 2 * kLanes) {
      even.Add(Load(input + column));
      odd.Add(Load(input + column + kLanes));
    }
    for (; column < rows.columns; column += kLanes) {
      even.Add(LoadUpTo(input + column, rows.columns - column));
    }
    even.Add(odd.highest, odd.lowest);
    const auto larger = [](auto a, auto b) { return a > b ? a : b; };
    FloatRange& range = static_cast<FloatRange*>(rows.output)[row * rows.output_stride];
    range.lowest = reinterpret_cast<Floats>(CombineLanes(even.lowest, larger))[0];
    range.highest = reinterpret_cast<Floats>(CombineLanes(even.highest, larger))[0];
  }
}

template <bool kDivides>
void QuantizeEachRow(const RowQuantization quantization, const Rows rows) {
  for (int64_t row = 0; row < rows.rows; ++row) {
    const float* input = static_cast<const float*>(rows.a.data) + row * rows.a.row_stride;
    uint8_t* output = static_cast<uint8_t*>(rows.output) + row * rows.output_stride;
    const Narrower narrow({quantization.zero_points[row], 0, UINT8_MAX});
    const auto steps = [factor = Splat(quantization.factors[row])](Floats x) {
      x = kDivides ? x / factor : x * factor;
      return IsNan(x) ? Floats{} : x;
    };
    int64_t column = 0;
    for (; column + kByteLanes <= rows.columns; column += kByteLanes) {
      const Halves<Floats> x = LoadBoth<Floats>(input + column);
      Store(output + column, narrow({steps(x.low), steps(x.high)}));
    }
    if (const int64_t left = rows.columns - column; left > 0) {
      const Halves<Floats> x = LoadHalves<Floats>(input, column, left);
      StoreUpTo(output + column, narrow({steps(x.low), steps(x.high)}), left);
    }
  }
}

inline void QuantizeRows(const RowQuantization& quantization, const Rows& rows) {
  (quantization.divides ? QuantizeEachRow<true> : QuantizeEachRow<false>)(quantization, rows);
}

}  // namespace tenon::cpu::TENON_ISA

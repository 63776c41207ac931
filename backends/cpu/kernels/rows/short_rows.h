// Reading and writing rows of bytes, 16-bit integers or floats, whose kind is known only in a run.
#pragma once

#include "cpu/kernels/rows/byte_rows.h"

namespace tenon::cpu::TENON_ISA {

/// Reads min(`count`, `kByteLanes`) integers of `size` bytes, less their zero point.
[[gnu::always_inline]] inline Halves<Ints> LoadCentered(const uint8_t* source, int size,
                                                        ByteFormat format, int64_t count) {
  if (size == 1) {
    return Widener(format).ToInts(LoadUpTo(source, count));
  }
  const auto widen = [=](const uint8_t* half, int64_t left) {
    const auto shorts = reinterpret_cast<HalfShorts>(LoadUpTo(half, 2 * left));
    return (__builtin_convertvector(shorts, Ints) ^ (format.flip << 8)) - format.offset;
  };
  return {widen(source, count),
          count > kLanes ? widen(source + kByteLanes, count - kLanes) : Ints{}};
}

/// Writes min(`count`, `kByteLanes`) elements: floats as they are, and integers as `narrowing`
/// says.
[[gnu::always_inline]] inline void StoreNumbers(uint8_t* target, int size,
                                                const Narrowing& narrowing, Halves<Floats> values,
                                                int64_t count) {
  if (size == 1) {
    return StoreUpTo(target, Narrower(narrowing)(values), count);
  }
  const auto store = [&](uint8_t* half, Floats x, int64_t left) {
    if (size == sizeof(float)) {
      return StoreUpTo(reinterpret_cast<float*>(half), x, left);
    }
    x = Clamp(x, Splat(static_cast<float>(narrowing.lowest - narrowing.zero_point)),
              Splat(static_cast<float>(narrowing.highest - narrowing.zero_point)));
    StoreUpTo(reinterpret_cast<uint16_t*>(half),
              __builtin_convertvector(RoundToInts(x) + narrowing.zero_point, HalfShorts), left);
  };
  store(target, values.low, count);
  if (count > kLanes) {
    store(target + kLanes * size, values.high, count - kLanes);
  }
}

/// `CombineBytes` for 16 bits. A float holds each factor, so the product is rounded once.
[[gnu::flatten]] inline void CombineShorts(const ByteArithmetic& given, const Rows& given_rows) {
  constexpr int kSize = sizeof(int16_t);
  const ByteArithmetic arithmetic = given;
  const Rows rows = given_rows;
  const auto combine = [&](Ints a, Ints b) {
    return arithmetic.multiply
               ? ToFloats(a) * ToFloats(b) * arithmetic.a_scale
               : ToFloats(a) * arithmetic.a_scale + ToFloats(b) * arithmetic.b_scale;
  };
  for (int64_t row = 0; row < rows.rows; ++row) {
    for (int64_t column = 0; column < rows.columns; column += kByteLanes) {
      const int64_t left = rows.columns - column;
      const auto load = [&](const RowOperand& operand, ByteFormat format) {
        const auto* start =
            static_cast<const uint8_t*>(operand.data) + row * operand.row_stride * kSize;
        if (!operand.repeats) {
          return LoadCentered(start + column * kSize, kSize, format, left);
        }
        const Ints same = SplatInts(LoadCentered(start, kSize, format, 1).low[0]);
        return Halves<Ints>{same, same};
      };
      const Halves<Ints> a = load(rows.a, arithmetic.a);
      const Halves<Ints> b = load(rows.b, arithmetic.b);
      StoreNumbers(static_cast<uint8_t*>(rows.output) + (row * rows.output_stride + column) * kSize,
                   kSize, arithmetic.result, {combine(a.low, b.low), combine(a.high, b.high)},
                   left);
    }
  }
}

inline void ConvertRows(const Conversion& given, const Rows& given_rows) {
  // Copies, which the stores cannot alias.
  const Conversion conversion = given;
  const Rows rows = given_rows;
  const auto divide = [&](Floats x) {
    const Floats steps = x / conversion.scale;
    return IsNan(steps) ? Floats{} : steps;
  };
  for (int64_t row = 0; row < rows.rows; ++row) {
    const auto* input =
        static_cast<const uint8_t*>(rows.a.data) + row * rows.a.row_stride * conversion.input_size;
    auto* output =
        static_cast<uint8_t*>(rows.output) + row * rows.output_stride * conversion.output_size;
    for (int64_t left = rows.columns; left > 0; left -= kByteLanes) {
      const int64_t column = rows.columns - left;
      Halves<Floats> values{};
      if (conversion.input_size == sizeof(float)) {
        values = LoadHalves<Floats>(input, column, left);
        values = {divide(values.low), divide(values.high)};
      } else {
        values = Scale(LoadCentered(input + column * conversion.input_size, conversion.input_size,
                                    conversion.input, left),
                       conversion.scale);
      }
      StoreNumbers(output + column * conversion.output_size, conversion.output_size,
                   conversion.result, values, left);
    }
  }
}

}  // namespace tenon::cpu::TENON_ISA

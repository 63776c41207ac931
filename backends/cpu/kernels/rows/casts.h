// Casts between float32 and the other common types, and among the types of indices and masks.
#pragma once

#include "cpu/kernels/rows/byte_rows.h"
#include "cpu/kernels/rows/float_rows.h"
#include "cpu/kernels/rows/typed_rows.h"

namespace tenon::cpu::TENON_ISA {

/// No arithmetic here meets a denormal, so none is flushed.
inline Ints ToFloat16(Floats x) {
  constexpr int32_t kLeastNormal = 0x38800000;
  constexpr int32_t kLeastOverflow = 0x477FF000;
  const auto bits = reinterpret_cast<Ints>(x);
  const Ints size = bits & INT32_MAX;
  const Ints rebiased = size - (112 << 23);
  const Ints normal = (rebiased + 0x0FFF + ((rebiased >> 13) & 1)) >> 13;
  // The last place of a half is that of a float16's denormals, so the sum rounds as they do.
  const Ints denormal = reinterpret_cast<Ints>(reinterpret_cast<Floats>(size) + 0.5F) - 0x3F000000;
  const Ints finite = size < kLeastNormal ? denormal : normal;
  const Ints beyond = size > 0x7F800000 ? SplatInts(0x7E00) : SplatInts(0x7C00);
  return (size < kLeastOverflow ? finite : beyond) | ((bits >> 16) & 0x8000);
}

inline Floats WidenBFloat16(Bytes bytes) {
  return reinterpret_cast<Floats>(__builtin_convertvector(reinterpret_cast<HalfShorts>(bytes), Ints)
                                  << 16);
}

inline Ints ToBFloat16(Floats x) {
  const auto bits = reinterpret_cast<Ints>(x);
  const Ints size = bits & INT32_MAX;
  const Ints number = size > 0x7F800000 ? (size | 0x00400000) & ~0xFFFF : size;
  const Ints carry = ((number & 0xFFFF) + 0x7FFF + ((number >> 16) & 1)) >> 16;
  return ((number >> 16) + carry) | ((bits >> 16) & 0x8000);
}

template <Floats (*kWiden)(Bytes)>
void WidenHalves(const Rows& rows) {
  for (int64_t row = 0; row < rows.rows; ++row) {
    const uint16_t* input = static_cast<const uint16_t*>(rows.a.data) + row * rows.a.row_stride;
    float* output = static_cast<float*>(rows.output) + row * rows.output_stride;
    for (int64_t column = 0, left = rows.columns; left > 0; column += kLanes, left -= kLanes) {
      const Bytes halves = LoadUpTo(reinterpret_cast<const uint8_t*>(input + column), 2 * left);
      StoreUpTo(output + column, kWiden(halves), left);
    }
  }
}

template <Ints (*kNarrow)(Floats)>
void NarrowHalves(const Rows& rows) {
  for (int64_t row = 0; row < rows.rows; ++row) {
    const float* input = static_cast<const float*>(rows.a.data) + row * rows.a.row_stride;
    uint16_t* output = static_cast<uint16_t*>(rows.output) + row * rows.output_stride;
    for (int64_t column = 0, left = rows.columns; left > 0; column += kLanes, left -= kLanes) {
      const Ints halves = kNarrow(LoadUpTo(input + column, left));
      StoreUpTo(output + column, __builtin_convertvector(halves, HalfShorts), left);
    }
  }
}

/// Rounds toward zero and saturates, with NaN as 0.
inline Ints Truncated(Floats x) {
  constexpr float kMostBelowLimit = 0x1.fffffep30F;
  const Floats number = IsNan(x) ? Floats{} : x;
  const Ints whole =
      __builtin_convertvector(Clamp(number, Splat(-0x1p31F), Splat(kMostBelowLimit)), Ints);
  return number > kMostBelowLimit ? SplatInts(INT32_MAX) : whole;
}

inline void TruncateToInts(const Rows& rows) {
  MapFloats(rows, [](Floats x) { return reinterpret_cast<Floats>(Truncated(x)); });
}

inline void TruncateToBytes(const Rows& rows) {
  ForEachByteVector<float, uint8_t>(rows, [](const float* input, uint8_t* output, int64_t left) {
    const Halves<Floats> x = LoadHalves<Floats>(input, 0, left);
    const auto whole = [](Floats half) {
      return __builtin_convertvector(half > 0.0F ? Min(half, Splat(UINT8_MAX)) : Floats{}, Ints);
    };
    StoreUpTo(output, Narrow(whole(x.low), whole(x.high), Shorts{}, Shorts{}), left);
  });
}

inline void TruncateToLongs(const Rows& rows) {
  MapTyped<float, int64_t>(rows, [](float x) {
    return x >= 0x1p63F   ? INT64_MAX
           : x > -0x1p63F ? static_cast<int64_t>(x)
           : x < 0        ? INT64_MIN
                          : 0;
  });
}

template <class From, class To>
void CastRows(const Rows& rows) {
  MapTyped<From, To>(rows, [](From x) { return x; });
}

template <class From>
void CastToBooleans(const Rows& rows) {
  MapTyped<From, uint8_t>(rows, [](From x) { return x != 0; });
}

/// `kOne` is the bits of 1 in the type that is wanted.
template <class Bits, Bits kOne = 1>
void CastFromBooleans(const Rows& rows) {
  MapTyped<uint8_t, Bits>(rows, [](uint8_t x) { return kOne & (Bits{} - Truth(x)); });
}

inline RowKernel FindCast(DataType from, DataType to) {
  using enum DataType;
  struct Entry {
    DataType from;
    DataType to;
    RowKernel kernel;
  };
  static constexpr Entry kCasts[] = {
      {Float16, Float32, WidenHalves<WidenFloat16>},
      {BFloat16, Float32, WidenHalves<WidenBFloat16>},
      {Float64, Float32, CastRows<double, float>},
      {Int16, Float32, CastRows<int16_t, float>},
      {Int32, Float32, CastRows<int32_t, float>},
      {Int64, Float32, CastRows<int64_t, float>},
      {UInt64, Float32, CastRows<uint64_t, float>},
      {Bool, Float32, CastFromBooleans<uint32_t, 0x3F800000>},
      {Float32, Float16, NarrowHalves<ToFloat16>},
      {Float32, BFloat16, NarrowHalves<ToBFloat16>},
      {Float32, Float64, CastRows<float, double>},
      {Float32, UInt8, TruncateToBytes},
      {Float32, Int32, TruncateToInts},
      {Float32, Int64, TruncateToLongs},
      {Float32, Bool, CastToBooleans<float>},
      {Int32, Int64, CastRows<int32_t, int64_t>},
      {Int64, Int32, CastRows<int64_t, int32_t>},
      {UInt8, Int32, CastRows<uint8_t, int32_t>},
      {UInt8, Int64, CastRows<uint8_t, int64_t>},
      {Int32, UInt8, CastRows<int32_t, uint8_t>},
      {Int64, UInt8, CastRows<int64_t, uint8_t>},
      {UInt8, Bool, CastToBooleans<uint8_t>},
      {Bool, UInt8, CastFromBooleans<uint8_t>},
      {Int32, Bool, CastToBooleans<int32_t>},
      {Int64, Bool, CastToBooleans<int64_t>},
      {Bool, Int32, CastFromBooleans<uint32_t>},
      {Bool, Int64, CastFromBooleans<uint64_t>},
  };
  for (const Entry& entry : kCasts) {
    if (entry.from == from && entry.to == to) {
      return entry.kernel;
    }
  }
  return nullptr;
}

}  // namespace tenon::cpu::TENON_ISA

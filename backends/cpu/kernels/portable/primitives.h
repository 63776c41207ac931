// The vector operations that kernels are written in, for any processor: 128-bit vectors through the
// compiler's extensions. Each instruction set has a header with these same names.
//
// A set may offer more, and then defines a macro that says so:
//   TENON_LOOKS_UP_BYTES        `LookUpBytes`, in a table of 256
//   TENON_LOOKS_UP_FLOATS       `LookUpFloats`, in a table of 16
//   TENON_MASKS_MEMORY          `LoadFirst` for bytes, and `StoreFirstBytes`, at no further cost
//   TENON_MULTIPLIES_BY_LANE    `AddLaneProduct`, and pairs of weights in an order of their own
//   TENON_ORDERS_PAIR_PRODUCTS  `AddPairProductsTwice` and `AddPairProductsFrom`, as in vector.h
#pragma once

#include <cstdint>

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

namespace tenon::cpu::TENON_ISA {

inline constexpr int kVectorRegisters = 16;
inline constexpr int kLanes = 4;
/// Rows in a GEMM tile, which is two vectors wide. Ten sums leave room for unfused products.
inline constexpr int kTileRows = 5;
inline constexpr bool kFusesMultiplyAdd = false;

using Floats = float __attribute__((vector_size(16)));
using Ints = int32_t __attribute__((vector_size(16)));
/// These two have twice `kLanes` elements.
using Shorts = int16_t __attribute__((vector_size(16)));
using Bytes = uint8_t __attribute__((vector_size(8)));

/// Keeps a vector in a register here, and its computation in order with others that are pinned.
template <class Vector>
[[gnu::always_inline]] inline void Pin([[maybe_unused]] Vector& x) {
#if defined(__x86_64__)
  asm volatile("" : "+x"(x));
#elif defined(__aarch64__)
  asm volatile("" : "+w"(x));
#endif
}

/// a * b + c, fused as `kFusesMultiplyAdd` says.
inline Floats MultiplyAdd(Floats a, Floats b, Floats c) {
  return a * b + c;
}

/// The same, for a sum that is to stay in its register.
[[gnu::always_inline]] inline void AddProduct(Floats& sum, Floats a, Floats b) {
  sum = a * b + sum;
  Pin(sum);
}

/// NaN if `b` is. If only `a` is, either.
inline Floats Min(Floats a, Floats b) {
  return a < b ? a : b;
}

/// NaN if `b` is. If only `a` is, either.
inline Floats Max(Floats a, Floats b) {
  return a > b ? a : b;
}

/// Whether `a` is less than `b` in some lane.
inline bool AnyLess(Floats a, Floats b) {
  const Ints is_less = a < b;
  int32_t any = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    any |= is_less[lane];
  }
  return any != 0;
}

inline Floats SquareRoot(Floats x) {
  return Floats{__builtin_sqrtf(x[0]), __builtin_sqrtf(x[1]), __builtin_sqrtf(x[2]),
                __builtin_sqrtf(x[3])};
}

/// Lane k is the sum of the lanes of `x[k]`, each in the same order.
inline Floats SumOfEach(const Floats (&x)[kLanes]) {
  const auto lane = [&](int at) { return Floats{x[0][at], x[1][at], x[2][at], x[3][at]}; };
  return (lane(0) + lane(1)) + (lane(2) + lane(3));
}

/// Ties go to even. Anything below -2^22 gives some integer that is no greater.
inline Ints RoundToInts(Floats x) {
  constexpr float kShift = 0x1.8p23F;
  return reinterpret_cast<Ints>(Max(x, Floats{} - 0x1p22F) + kShift) -
         reinterpret_cast<Ints>(Floats{} + kShift);
}

/// Reads `count` <= `kLanes` elements and no more. The other lanes are zero.
inline Floats LoadFirst(const float* source, int64_t count) {
  return Floats{count > 0 ? source[0] : 0, count > 1 ? source[1] : 0, count > 2 ? source[2] : 0,
                count > 3 ? source[3] : 0};
}

/// Reads `kLanes` bytes. The other lanes are zero.
inline Bytes LoadHalf(const uint8_t* source) {
  return Bytes{source[0], source[1], source[2], source[3]};
}

inline Shorts Widen(Bytes bytes) {
  return __builtin_convertvector(bytes, Shorts);
}

/// An order of `Widen`'s lanes that `PairLow` and `PairHigh` put right again.
inline Shorts WidenForPairing(Bytes bytes) {
  return Widen(bytes);
}

/// Lane k holds element k of `first` and of `second`, as two int16.
inline Ints PairLow(Shorts first, Shorts second) {
  return reinterpret_cast<Ints>(
      Shorts{first[0], second[0], first[1], second[1], first[2], second[2], first[3], second[3]});
}

/// The same for element `kLanes` + k.
inline Ints PairHigh(Shorts first, Shorts second) {
  return reinterpret_cast<Ints>(
      Shorts{first[4], second[4], first[5], second[5], first[6], second[6], first[7], second[7]});
}

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

inline Ints WidenLow(Bytes bytes) {
  return PairLow(Widen(bytes), Shorts{});
}

inline Ints WidenHigh(Bytes bytes) {
  return PairHigh(Widen(bytes), Shorts{});
}

/// The bytes are `kLanes` float16. No arithmetic here meets a denormal, so none is flushed.
inline Floats WidenFloat16(Bytes bytes) {
  using Float16s = uint16_t __attribute__((vector_size(sizeof(Bytes))));
  const Ints half = __builtin_convertvector(reinterpret_cast<Float16s>(bytes), Ints);
  const Ints size = half & 0x7FFF;
  // The exponent's bias goes from 15 to 127, and that of infinity and NaN from 31 to 255.
  const Ints normal = (size << 13) + (size < 0x7C00 ? Ints{} + (112 << 23) : Ints{} + (224 << 23));
  const auto denormal = reinterpret_cast<Ints>(__builtin_convertvector(size, Floats) * 0x1p-24F);
  return reinterpret_cast<Floats>((size < 0x0400 ? denormal : normal) | (half & 0x8000) << 16);
}

/// The low bytes of max(value, lowest) + offset. No value is above 255.
inline Bytes Narrow(Ints low, Ints high, Shorts lowest, Shorts offset) {
#if defined(__SSE2__)
  const auto packed = reinterpret_cast<Shorts>(
      _mm_packs_epi32(reinterpret_cast<__m128i>(low), reinterpret_cast<__m128i>(high)));
#else
  const Ints floor = Ints{} + INT16_MIN;
  const auto a = reinterpret_cast<Shorts>(low > floor ? low : floor);
  const auto b = reinterpret_cast<Shorts>(high > floor ? high : floor);
  const Shorts packed{a[0], a[2], a[4], a[6], b[0], b[2], b[4], b[6]};
#endif
  return __builtin_convertvector((packed > lowest ? packed : lowest) + offset, Bytes);
}

/// Adds to each lane the dot product of the two int16 in that lane of `a` and of `b`.
inline Ints AddPairProducts(Ints sum, Ints a, Ints b) {
#if defined(__SSE2__)
  return sum + reinterpret_cast<Ints>(
                   _mm_madd_epi16(reinterpret_cast<__m128i>(a), reinterpret_cast<__m128i>(b)));
#else
  return sum + ((a << 16) >> 16) * ((b << 16) >> 16) + (a >> 16) * (b >> 16);
#endif
}

}  // namespace tenon::cpu::TENON_ISA

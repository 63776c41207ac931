// The vector operations of AVX2, and of AVX-VNNI. portable/primitives.h says what each one means.
#pragma once

#include "cpu/kernels/x86.h"

#define TENON_LOOKS_UP_BYTES

namespace tenon::cpu::TENON_ISA {

inline constexpr int kVectorRegisters = 16;
inline constexpr int kLanes = 8;
/// Twelve sums, two vectors of weights and a broadcast leave one of the sixteen registers spare.
inline constexpr int kTileRows = 6;
inline constexpr bool kFusesMultiplyAdd = true;

using Floats = float __attribute__((vector_size(32)));
using Ints = int32_t __attribute__((vector_size(32)));
using Shorts = int16_t __attribute__((vector_size(32)));
using Bytes = uint8_t __attribute__((vector_size(16)));

template <class Vector>
__m256i Bits(Vector vector) {
  return reinterpret_cast<__m256i>(vector);
}

inline Floats MultiplyAdd(Floats a, Floats b, Floats c) {
  return _mm256_fmadd_ps(a, b, c);
}

/// As a statement of its own, since g++ otherwise reorders an unrolled loop and spills the sums.
[[gnu::always_inline]] inline void AddProduct(Floats& sum, Floats a, Floats b) {
  asm volatile("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
}

inline Floats Min(Floats a, Floats b) {
  return _mm256_min_ps(a, b);
}

inline Floats Max(Floats a, Floats b) {
  return _mm256_max_ps(a, b);
}

inline bool AnyLess(Floats a, Floats b) {
  return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_LT_OQ)) != 0;
}

inline Floats SquareRoot(Floats x) {
  return _mm256_sqrt_ps(x);
}

inline Floats SumOfEach(const Floats (&x)[kLanes]) {
  const __m256 first = _mm256_hadd_ps(_mm256_hadd_ps(x[0], x[1]), _mm256_hadd_ps(x[2], x[3]));
  const __m256 last = _mm256_hadd_ps(_mm256_hadd_ps(x[4], x[5]), _mm256_hadd_ps(x[6], x[7]));
  return _mm256_blend_ps(first, last, 0xF0) + _mm256_permute2f128_ps(first, last, 0x21);
}

inline Ints RoundToInts(Floats x) {
  return reinterpret_cast<Ints>(_mm256_cvtps_epi32(x));
}

inline Floats LoadFirst(const float* source, int64_t count) {
  const Ints mask = Ints{0, 1, 2, 3, 4, 5, 6, 7} < static_cast<int32_t>(count);
  return _mm256_maskload_ps(source, Bits(mask));
}

inline Bytes LoadHalf(const uint8_t* source) {
  return reinterpret_cast<Bytes>(_mm_loadu_si64(source));
}

inline Shorts Widen(Bytes bytes) {
  return reinterpret_cast<Shorts>(_mm256_cvtepu8_epi16(reinterpret_cast<__m128i>(bytes)));
}

inline Ints WidenLow(Bytes bytes) {
  return reinterpret_cast<Ints>(_mm256_cvtepu8_epi32(reinterpret_cast<__m128i>(bytes)));
}

inline Ints WidenHigh(Bytes bytes) {
  return WidenLow(reinterpret_cast<Bytes>(_mm_srli_si128(reinterpret_cast<__m128i>(bytes), 8)));
}

inline Floats WidenFloat16(Bytes bytes) {
  return _mm256_cvtph_ps(reinterpret_cast<__m128i>(bytes));
}

inline Bytes Narrow(Ints low, Ints high, Shorts lowest, Shorts offset) {
  const __m256i packed = _mm256_max_epi16(_mm256_packs_epi32(Bits(low), Bits(high)), Bits(lowest));
  const __m256i bytes = _mm256_shuffle_epi8(_mm256_add_epi16(packed, Bits(offset)),
                                            _mm256_set1_epi64x(0x0E0C0A0806040200));
  return reinterpret_cast<Bytes>(
      _mm_unpacklo_epi32(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1)));
}

/// Unpacking works within each half of a register, so the halves get bytes 0-3, 8-11 and 4-7,
/// 12-15.
inline Shorts WidenForPairing(Bytes bytes) {
  constexpr int16_t kZero = -256;
  const Shorts order = Shorts{0, 1, 2, 3, 8, 9, 10, 11, 4, 5, 6, 7, 12, 13, 14, 15} | kZero;
  const __m256i both = _mm256_broadcastsi128_si256(reinterpret_cast<__m128i>(bytes));
  return reinterpret_cast<Shorts>(_mm256_shuffle_epi8(both, Bits(order)));
}

inline Ints PairLow(Shorts first, Shorts second) {
  return reinterpret_cast<Ints>(_mm256_unpacklo_epi16(Bits(first), Bits(second)));
}

inline Ints PairHigh(Shorts first, Shorts second) {
  return reinterpret_cast<Ints>(_mm256_unpackhi_epi16(Bits(first), Bits(second)));
}

inline Ints InLowHalf(Bytes bytes) {
  return reinterpret_cast<Ints>(_mm256_zextsi128_si256(reinterpret_cast<__m128i>(bytes)));
}

/// The entry among 256 for each byte. A shuffle reads 16 entries, and gives zero for a negative
/// index, which decides the top bit. Blends decide the three below it.
inline Ints LookUpBytes(const Ints (&table)[8], Ints bytes) {
  const __m256i x = Bits(bytes);
  const __m256i upper = x ^ _mm256_set1_epi8(INT8_MIN);
  const auto entries = [&](int part) {
    return _mm256_broadcastsi128_si256(reinterpret_cast<const __m128i*>(table)[part]);
  };
  const auto one = [&](int part) {
    return _mm256_shuffle_epi8(entries(part), x) | _mm256_shuffle_epi8(entries(part + 8), upper);
  };
  const auto two = [&](int part) {
    return _mm256_blendv_epi8(one(part), one(part + 1), _mm256_slli_epi16(x, 3));
  };
  const auto four = [&](int part) {
    return _mm256_blendv_epi8(two(part), two(part + 2), _mm256_slli_epi16(x, 2));
  };
  return reinterpret_cast<Ints>(_mm256_blendv_epi8(four(0), four(4), _mm256_slli_epi16(x, 1)));
}

#if defined(TENON_HAS_VNNI)

/// Adds `offset` and saturates to unsigned bytes. Each 128 bits get four lanes of each vector.
inline Ints PackFour(const Ints (&x)[4], Shorts offset) {
  const auto pack = [&](Ints a, Ints b) {
    return _mm256_adds_epi16(_mm256_packs_epi32(Bits(a), Bits(b)), Bits(offset));
  };
  return reinterpret_cast<Ints>(_mm256_packus_epi16(pack(x[0], x[1]), pack(x[2], x[3])));
}

/// Adds to each lane the four products of the unsigned bytes in `a` and the signed ones in `b`.
[[gnu::always_inline]] inline void AddByteProducts(Ints& sum, Ints a, Ints b) {
  sum = reinterpret_cast<Ints>(_mm256_dpbusd_avx_epi32(Bits(sum), Bits(a), Bits(b)));
  Pin(sum);
}

inline Ints AddPairProducts(Ints sum, Ints a, Ints b) {
  sum = reinterpret_cast<Ints>(_mm256_dpwssd_avx_epi32(Bits(sum), Bits(a), Bits(b)));
  Pin(sum);
  return sum;
}

#else
#define TENON_ORDERS_PAIR_PRODUCTS

/// Written as one statement because g++ otherwise hoists the products and spills the sums.
inline Ints AddPairProducts(Ints sum, Ints a, Ints b) {
  Ints product;
  asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sum), "=&x"(product) : "x"(a), "x"(b));
  return sum;
}

inline void AddPairProductsTwice(Ints (&sums)[2], Ints a, Ints low, Ints high) {
  Ints product;
  asm("vpmaddwd %4, %3, %2\n\tvpmaddwd %5, %3, %3\n\tvpaddd %2, %0, %0\n\tvpaddd %3, %1, %1"
      : "+x"(sums[0]), "+x"(sums[1]), "=&x"(product), "+&x"(a)
      : "x"(low), "x"(high));
}

inline Ints AddPairProductsFrom(Ints sum, Ints a, const Ints& b) {
  Ints product;
  asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sum), "=&x"(product) : "x"(a), "m"(b));
  return sum;
}

#endif

}  // namespace tenon::cpu::TENON_ISA

// The vector operations of AVX-512, with or without VNNI. portable/primitives.h says what each one
// means.
#pragma once

#include "cpu/kernels/x86.h"

#define TENON_MASKS_MEMORY
#define TENON_LOOKS_UP_BYTES
#define TENON_LOOKS_UP_FLOATS

namespace tenon::cpu::TENON_ISA {

inline constexpr int kVectorRegisters = 32;
inline constexpr int kLanes = 16;
/// Sixteen sums hide the latency of two multipliers, and each row takes a general register.
inline constexpr int kTileRows = 8;
inline constexpr bool kFusesMultiplyAdd = true;

using Floats = float __attribute__((vector_size(64)));
using Ints = int32_t __attribute__((vector_size(64)));
using Shorts = int16_t __attribute__((vector_size(64)));
using Bytes = uint8_t __attribute__((vector_size(32)));

template <class Vector>
__m512i Bits(Vector vector) {
  return reinterpret_cast<__m512i>(vector);
}

inline __m256i Bits(Bytes bytes) {
  return reinterpret_cast<__m256i>(bytes);
}

/// A mask of the first `count` < 64 lanes, or of none if that is negative.
inline uint64_t FirstLanes(int64_t count) {
  return (uint64_t{1} << (count > 0 ? count : 0)) - 1;
}

inline Floats MultiplyAdd(Floats a, Floats b, Floats c) {
  return _mm512_fmadd_ps(a, b, c);
}

[[gnu::always_inline]] inline void AddProduct(Floats& sum, Floats a, Floats b) {
  sum = MultiplyAdd(a, b, sum);
  Pin(sum);
}

inline Floats Min(Floats a, Floats b) {
  return _mm512_min_ps(a, b);
}

inline Floats Max(Floats a, Floats b) {
  return _mm512_max_ps(a, b);
}

inline bool AnyLess(Floats a, Floats b) {
  return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ) != 0;
}

inline Floats SquareRoot(Floats x) {
  return _mm512_sqrt_ps(x);
}

/// Each round adds neighbouring lanes, and so makes one vector of two.
inline Floats SumOfEach(const Floats (&x)[kLanes]) {
  const auto add = [](Floats a, Floats b) -> Floats {
    const Ints even{0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    return _mm512_add_ps(_mm512_permutex2var_ps(a, Bits(even), b),
                         _mm512_permutex2var_ps(a, Bits(even + 1), b));
  };
  const auto four = [&](int at) { return add(add(x[at], x[at + 1]), add(x[at + 2], x[at + 3])); };
  return add(add(four(0), four(4)), add(four(8), four(12)));
}

inline Ints RoundToInts(Floats x) {
  return reinterpret_cast<Ints>(_mm512_cvtps_epi32(x));
}

inline Floats LoadFirst(const float* source, int64_t count) {
  return _mm512_maskz_loadu_ps(FirstLanes(count), source);
}

inline Bytes LoadFirst(const uint8_t* source, int64_t count) {
  return reinterpret_cast<Bytes>(_mm256_maskz_loadu_epi8(FirstLanes(count), source));
}

/// `count` is less than the vector's size.
template <class Vector>
void StoreFirstBytes(void* target, Vector vector, int64_t count) {
  if constexpr (sizeof(Vector) == sizeof(__m128i)) {
    _mm_mask_storeu_epi8(target, FirstLanes(count), reinterpret_cast<__m128i>(vector));
  } else if constexpr (sizeof(Vector) == sizeof(__m256i)) {
    _mm256_mask_storeu_epi8(target, FirstLanes(count), reinterpret_cast<__m256i>(vector));
  } else {
    _mm512_mask_storeu_epi8(target, FirstLanes(count), Bits(vector));
  }
}

inline Bytes LoadHalf(const uint8_t* source) {
  return reinterpret_cast<Bytes>(
      _mm256_zextsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(source))));
}

inline Shorts Widen(Bytes bytes) {
  return reinterpret_cast<Shorts>(_mm512_cvtepu8_epi16(Bits(bytes)));
}

inline Ints WidenLow(Bytes bytes) {
  return reinterpret_cast<Ints>(_mm512_cvtepu8_epi32(_mm256_castsi256_si128(Bits(bytes))));
}

inline Ints WidenHigh(Bytes bytes) {
  return reinterpret_cast<Ints>(_mm512_cvtepu8_epi32(_mm256_extracti128_si256(Bits(bytes), 1)));
}

inline Floats WidenFloat16(Bytes bytes) {
  return _mm512_cvtph_ps(Bits(bytes));
}

/// Packing works within each quarter of a register, so the words are put in order afterwards.
inline Bytes Narrow(Ints low, Ints high, Shorts lowest, Shorts offset) {
  const __m512i packed = _mm512_max_epi16(_mm512_packs_epi32(Bits(low), Bits(high)), Bits(lowest));
  const __m512i bytes = _mm512_shuffle_epi8(_mm512_add_epi16(packed, Bits(offset)),
                                            _mm512_set1_epi64(0x0E0C0A0806040200));
  const Ints order{0, 4, 8, 12, 1, 5, 9, 13};
  return reinterpret_cast<Bytes>(
      _mm512_castsi512_si256(_mm512_permutexvar_epi32(Bits(order), bytes)));
}

/// Unpacking does too, so quarter k gets word k of each half.
inline Shorts WidenForPairing(Bytes bytes) {
  return Widen(reinterpret_cast<Bytes>(
      _mm256_permutevar8x32_epi32(Bits(bytes), _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))));
}

inline Ints PairLow(Shorts first, Shorts second) {
  return reinterpret_cast<Ints>(_mm512_unpacklo_epi16(Bits(first), Bits(second)));
}

inline Ints PairHigh(Shorts first, Shorts second) {
  return reinterpret_cast<Ints>(_mm512_unpackhi_epi16(Bits(first), Bits(second)));
}

inline Ints InLowHalf(Bytes bytes) {
  return reinterpret_cast<Ints>(_mm512_inserti64x4(_mm512_setzero_si512(), Bits(bytes), 0));
}

/// The lane of `table` that the low four bits of each index name.
inline Floats LookUpFloats(Floats table, Ints indices) {
  return _mm512_permutexvar_ps(Bits(indices), table);
}

/// The entry among 256 for each byte. Permutations move 16 bits, so each fetches two entries.
inline Ints LookUpBytes(const Ints (&table)[4], Ints bytes) {
  const auto fetch = [&](__m512i index, __mmask32 is_upper) {
    return _mm512_mask_blend_epi16(
        is_upper, _mm512_permutex2var_epi16(Bits(table[0]), index, Bits(table[1])),
        _mm512_permutex2var_epi16(Bits(table[2]), index, Bits(table[3])));
  };
  const __m512i x = Bits(bytes);
  const __m512i even =
      fetch(_mm512_srli_epi16(x, 1), _mm512_movepi16_mask(_mm512_slli_epi16(x, 8)));
  const __m512i odd = fetch(_mm512_srli_epi16(x, 9), _mm512_movepi16_mask(x));
  const __m512i pairs = _mm512_set4_epi32(0x0E0E0C0C, 0x0A0A0808, 0x06060404, 0x02020000);
  const __m512i places = pairs | (x & _mm512_set1_epi8(1));
  return reinterpret_cast<Ints>(_mm512_mask_blend_epi8(
      0xAAAAAAAAAAAAAAAA, _mm512_shuffle_epi8(even, places), _mm512_shuffle_epi8(odd, places)));
}

#if defined(TENON_HAS_VNNI)
/// Adds `offset` and saturates to unsigned bytes. Each 128 bits get four lanes of each vector.
inline Ints PackFour(const Ints (&x)[4], Shorts offset) {
  const auto pack = [&](Ints a, Ints b) {
    return _mm512_adds_epi16(_mm512_packs_epi32(Bits(a), Bits(b)), Bits(offset));
  };
  return reinterpret_cast<Ints>(_mm512_packus_epi16(pack(x[0], x[1]), pack(x[2], x[3])));
}

/// Adds to each lane the four products of the unsigned bytes in `a` and the signed ones in `b`.
[[gnu::always_inline]] inline void AddByteProducts(Ints& sum, Ints a, Ints b) {
  sum = reinterpret_cast<Ints>(_mm512_dpbusd_epi32(Bits(sum), Bits(a), Bits(b)));
  Pin(sum);
}
#endif

inline Ints AddPairProducts(Ints sum, Ints a, Ints b) {
#if defined(TENON_HAS_VNNI)
  sum = reinterpret_cast<Ints>(_mm512_dpwssd_epi32(Bits(sum), Bits(a), Bits(b)));
#else
  sum = reinterpret_cast<Ints>(_mm512_add_epi32(Bits(sum), _mm512_madd_epi16(Bits(a), Bits(b))));
#endif
  Pin(sum);
  return sum;
}

}  // namespace tenon::cpu::TENON_ISA

// The AVX-512 and VNNI intrinsics on a processor that has only AVX2, for the `simde` preset. SIMDe
// provides them, but for the few below, which Debian 12's release lacks or misnames.
#pragma once

#include <immintrin.h>

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#include <cstdint>

namespace tenon::cpu::emulated {

/// Touches the elements that the mask selects and no others, as the instructions do.
template <class Element>
void CopyMasked(void* target, uint64_t mask, const void* source) {
  for (; mask != 0; mask &= mask - 1) {
    const int offset = __builtin_ctzll(mask) * sizeof(Element);
    __builtin_memcpy(static_cast<char*>(target) + offset, static_cast<const char*>(source) + offset,
                     sizeof(Element));
  }
}

template <class Vector, class Element>
Vector LoadMasked(uint64_t mask, const void* source) {
  Vector vector{};
  CopyMasked<Element>(&vector, mask, source);
  return vector;
}

template <class Vector>
void StoreMasked(void* target, uint64_t mask, Vector vector) {
  CopyMasked<char>(target, mask, &vector);
}

/// Applies the AVX2 form of a conversion to each half.
template <class Result, class Half, class Whole, class Convert>
Result ByHalves(Whole whole, Convert convert) {
  Half halves[2];
  __builtin_memcpy(halves, &whole, sizeof(halves));
  const decltype(convert(halves[0])) converted[] = {convert(halves[0]), convert(halves[1])};
  Result result;
  __builtin_memcpy(&result, converted, sizeof(result));
  return result;
}

inline __m512i RoundFloats(__m512 x) {
  return ByHalves<__m512i, __m256>(x, [](__m256 half) { return _mm256_cvtps_epi32(half); });
}

inline __m512i WidenToShorts(__m256i x) {
  return ByHalves<__m512i, __m128i>(x, [](__m128i half) { return _mm256_cvtepu8_epi16(half); });
}

inline __m512i WidenToInts(__m128i x) {
  return ByHalves<__m512i, int64_t>(
      x, [](int64_t half) { return _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(half)); });
}

inline __m512 WidenToFloats(__m256i x) {
  return ByHalves<__m512, __m128i>(x, [](__m128i half) { return _mm256_cvtph_ps(half); });
}

}  // namespace tenon::cpu::emulated

// NOLINTBEGIN(bugprone-reserved-identifier): these are the intrinsics' own names
#undef _mm512_maskz_loadu_ps
#undef _mm_maskz_loadu_epi8
#undef _mm256_maskz_loadu_epi8
#undef _mm512_maskz_loadu_epi8
#undef _mm_mask_storeu_epi8
#undef _mm256_mask_storeu_epi8
#undef _mm512_mask_storeu_epi8
#undef _mm512_cvtps_epi32
#undef _mm512_cvtepu8_epi16
#undef _mm512_cvtepu8_epi32
#undef _mm512_cvtph_ps
#undef _mm512_madd_epi16
#define _mm512_maskz_loadu_ps emulated::LoadMasked<__m512, float>
#define _mm_maskz_loadu_epi8 emulated::LoadMasked<__m128i, char>
#define _mm256_maskz_loadu_epi8 emulated::LoadMasked<__m256i, char>
#define _mm512_maskz_loadu_epi8 emulated::LoadMasked<__m512i, char>
#define _mm_mask_storeu_epi8 emulated::StoreMasked
#define _mm256_mask_storeu_epi8 emulated::StoreMasked
#define _mm512_mask_storeu_epi8 emulated::StoreMasked
#define _mm512_cvtps_epi32 emulated::RoundFloats
#define _mm512_cvtepu8_epi16 emulated::WidenToShorts
#define _mm512_cvtepu8_epi32 emulated::WidenToInts
#define _mm512_cvtph_ps emulated::WidenToFloats
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#define _mm256_dpbusd_avx_epi32 simde_mm256_dpbusd_epi32
#define _mm256_dpwssd_avx_epi32 simde_mm256_dpwssd_epi32
// NOLINTEND(bugprone-reserved-identifier)

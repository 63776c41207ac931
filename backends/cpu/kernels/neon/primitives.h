// The vector operations of AArch64. portable/primitives.h says what each one means.
#pragma once

#include <arm_neon.h>

#include <cstdint>
#include <cstring>

#define TENON_MULTIPLIES_BY_LANE

namespace tenon::cpu::TENON_ISA {

inline constexpr int kVectorRegisters = 32;
inline constexpr int kLanes = 4;
/// Sixteen sums, four steps of each row and four steps of weights fill the 32 registers.
inline constexpr int kTileRows = 8;
inline constexpr bool kFusesMultiplyAdd = true;

using Floats = float __attribute__((vector_size(16)));
using Ints = int32_t __attribute__((vector_size(16)));
using Shorts = int16_t __attribute__((vector_size(16)));
using Bytes = uint8_t __attribute__((vector_size(8)));

template <class Vector>
[[gnu::always_inline]] inline void Pin(Vector& x) {
  asm volatile("" : "+w"(x));
}

inline Floats MultiplyAdd(Floats a, Floats b, Floats c) {
  return vfmaq_f32(c, a, b);
}

/// As a statement of its own, since g++ otherwise reorders an unrolled loop and spills the sums.
[[gnu::always_inline]] inline void AddProduct(Floats& sum, Floats a, Floats b) {
  asm volatile("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(a), "w"(b));
}

/// The same, where one lane of `a` multiplies all of `b`.
template <int kLane>
[[gnu::always_inline]] inline void AddLaneProduct(Floats& sum, Floats a, Floats b) {
  asm volatile("fmla %0.4s, %2.4s, %1.s[%3]" : "+w"(sum) : "w"(a), "w"(b), "i"(kLane));
}

inline Floats Min(Floats a, Floats b) {
  return vminq_f32(a, b);
}

inline Floats Max(Floats a, Floats b) {
  return vmaxq_f32(a, b);
}

inline bool AnyLess(Floats a, Floats b) {
  return vmaxvq_u32(vcltq_f32(a, b)) != 0;
}

inline Floats SquareRoot(Floats x) {
  return vsqrtq_f32(x);
}

inline Floats SumOfEach(const Floats (&x)[kLanes]) {
  return vpaddq_f32(vpaddq_f32(x[0], x[1]), vpaddq_f32(x[2], x[3]));
}

inline Ints RoundToInts(Floats x) {
  return vcvtnq_s32_f32(x);
}

inline Floats LoadFirst(const float* source, int64_t count) {
  return Floats{count > 0 ? source[0] : 0, count > 1 ? source[1] : 0, count > 2 ? source[2] : 0,
                count > 3 ? source[3] : 0};
}

inline Bytes LoadHalf(const uint8_t* source) {
  uint32_t word = 0;
  std::memcpy(&word, source, sizeof(word));
  return vcreate_u8(word);
}

inline Shorts Widen(Bytes bytes) {
  return vreinterpretq_s16_u16(vmovl_u8(bytes));
}

inline Ints WidenLow(Bytes bytes) {
  return vmovl_s16(vget_low_s16(Widen(bytes)));
}

inline Ints WidenHigh(Bytes bytes) {
  return vmovl_high_s16(Widen(bytes));
}

inline Floats WidenFloat16(Bytes bytes) {
  return vcvt_f32_f16(vreinterpret_f16_u8(bytes));
}

inline Bytes Narrow(Ints low, Ints high, Shorts lowest, Shorts offset) {
  const int16x8_t packed = vmaxq_s16(vqmovn_high_s32(vqmovn_s32(low), high), lowest);
  return vreinterpret_u8_s8(vmovn_s16(vaddq_s16(packed, offset)));
}

inline Shorts WidenForPairing(Bytes bytes) {
  return Widen(bytes);
}

inline Ints PairLow(Shorts first, Shorts second) {
  return vreinterpretq_s32_s16(vzip1q_s16(first, second));
}

inline Ints PairHigh(Shorts first, Shorts second) {
  return vreinterpretq_s32_s16(vzip2q_s16(first, second));
}

inline Ints AddPairProducts(Ints sum, Ints a, Ints b) {
  const int16x8_t x = vreinterpretq_s16_s32(a);
  const int16x8_t y = vreinterpretq_s16_s32(b);
  return vaddq_s32(sum,
                   vpaddq_s32(vmull_s16(vget_low_s16(x), vget_low_s16(y)), vmull_high_s16(x, y)));
}

/// From memory, this takes a load and nothing more.
inline Ints InFirstLane(int32_t word) {
#if defined(__clang__)
  return Ints{word};
#else
  Ints lanes;
  asm("" : "=w"(lanes) : "0"(word));
  return lanes;
#endif
}

/// Puts the first of every pair before the second of any, for `AddLanePairProducts`.
inline Ints ArrangePairs(Ints pairs) {
  const int16x8_t shorts = vreinterpretq_s16_s32(pairs);
  return vreinterpretq_s32_s16(
      vcombine_s16(vmovn_s32(pairs), vget_low_s16(vuzp2q_s16(shorts, shorts))));
}

/// Adds one lane of `a`, as a pair, times each of the pairs that were arranged in `b`.
template <int kLane>
[[gnu::always_inline]] inline void AddLanePairProducts(Ints& sum, Ints a, Ints b) {
  asm volatile("smlal %0.4s, %2.4h, %1.h[%3]\n\tsmlal2 %0.4s, %2.8h, %1.h[%4]"
               : "+&w"(sum)
               : "x"(a), "w"(b), "i"(2 * kLane), "i"(2 * kLane + 1));
}

}  // namespace tenon::cpu::TENON_ISA

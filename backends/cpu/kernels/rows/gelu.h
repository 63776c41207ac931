// GELU as max(x, 0) - |x| P(-|x|), where P is the normal distribution. The result is within 2e-7 of
// the truth, or that share of it.
#pragma once

#include "cpu/kernels/vector_math.h"

namespace tenon::cpu::TENON_ISA {

#if defined(TENON_LOOKS_UP_FLOATS)

inline constexpr float kTailStep = 13.0F / 32;
/// From here on the tail counts as zero.
inline constexpr float kTailEnd = 15 * kTailStep;

/// P(-size), by a polynomial in the distance from the nearest multiple of `kTailStep`.
template <int kCount>
[[gnu::always_inline]] inline void NormalTails(const Floats (&sizes)[kCount],
                                               Floats (&tails)[kCount]) {
  // A lane for each multiple, and the highest power first. They interpolate at Chebyshev's points.
  static constexpr Floats kSeries[] = {
      {-0.009772867F, -0.006199801F, 0.0012254207F, 0.005811275F, 0.0051891697F, 0.0020080353F,
       -0.00043511653F, -0.0011499657F, -0.00086469244F, -0.00042381242F, -0.00015432795F,
       -4.385661e-05F, -9.969845e-06F, -1.8395822e-06F, -2.781116e-07F, 0},
      {-4.7494123e-05F, -0.017457277F, -0.022541158F, -0.014554173F, -0.0026577928F, 0.00474966F,
       0.006070862F, 0.0042159553F, 0.00208972F, 0.0007974955F, 0.00024223536F, 5.9623148e-05F,
       1.2023542e-05F, 2.0010496e-06F, 2.762605e-07F, 0},
      {0.066494256F, 0.051119015F, 0.016244233F, -0.015355109F, -0.0291312F, -0.026412064F,
       -0.016844422F, -0.008263654F, -0.0032338093F, -0.0010284719F, -0.0002687732F,
       -5.8126454e-05F, -1.0453626e-05F, -1.5688497e-06F, -1.9699056e-07F, 0},
      {-1.0481849e-07F, 0.074614F, 0.11650436F, 0.11567832F, 0.086563356F, 0.05148843F,
       0.024927301F, 0.009947663F, 0.003297021F, 0.000911983F, 0.00021122917F, 4.1062536e-05F,
       6.711421e-06F, 9.2348137e-07F, 1.0708413e-07F, 0},
      {-0.3989423F, -0.36734343F, -0.28678668F, -0.18983229F, -0.106538266F, -0.050695058F,
       -0.020452673F, -0.006996148F, -0.002029048F, -0.00049894216F, -0.00010402377F,
       -1.8388215e-05F, -2.75595e-06F, -3.502095e-07F, -3.7731972e-08F, 0},
      {0.5F, 0.34227946F, 0.2082524F, 0.11146955F, 0.052081276F, 0.021114817F, 0.007394606F,
       0.0022293008F, 0.00057702546F, 0.00012796622F, 2.4275132e-05F, 3.933955e-06F, 5.440565e-07F,
       6.4155685e-08F, 6.446124e-09F, 0}};
  // Adding this leaves the nearest integer in the low bits.
  constexpr float kShift = 0x1.8p23F;
  TENON_UNROLL
  for (int i = 0; i < kCount; ++i) {
    const Floats shifted = MultiplyAdd(sizes[i], Splat(1 / kTailStep), Splat(kShift));
    const auto piece = reinterpret_cast<Ints>(shifted);
    const Floats distance = MultiplyAdd(shifted - kShift, Splat(-kTailStep), sizes[i]);
    tails[i] = LookUpFloats(kSeries[0], piece);
    TENON_UNROLL
    for (int term = 1; term < 6; ++term) {
      tails[i] = MultiplyAdd(tails[i], distance, LookUpFloats(kSeries[term], piece));
    }
  }
}

#else

inline constexpr float kTailEnd = 16;

/// P(-size), whose logarithm is a polynomial.
template <int kCount>
[[gnu::always_inline]] inline void NormalTails(const Floats (&sizes)[kCount],
                                               Floats (&tails)[kCount]) {
  constexpr float kSeries[] = {-6.89822908e-06F, 2.60038695e-05F, 0.000357392149F, -0.00525503369F,
                               0.036646306F,     0.318210569F,    0.797895804F,    0.693147181F};
  TENON_UNROLL
  for (int i = 0; i < kCount; ++i) {
    tails[i] = Splat(3.77687588e-07F);
  }
  TENON_UNROLL
  for (const float coefficient : kSeries) {
    TENON_UNROLL
    for (int i = 0; i < kCount; ++i) {
      tails[i] = InOrder(MultiplyAdd(tails[i], sizes[i], Splat(coefficient)));
    }
  }
  AddExpOfNegated(0, tails);
}

#endif

template <int kCount>
[[gnu::always_inline]] inline void GeluOfEach(Floats (&x)[kCount]) {
  Floats sizes[kCount];
  Floats tails[kCount];
  TENON_UNROLL
  for (int i = 0; i < kCount; ++i) {
    sizes[i] = Min(Splat(kTailEnd), Abs(x[i]));
  }
  NormalTails(sizes, tails);
  TENON_UNROLL
  for (int i = 0; i < kCount; ++i) {
    // Minus infinity stays, and gives NaN as the definition does.
    x[i] = MultiplyAdd(Min(x[i], -sizes[i]), tails[i], Max(Floats{}, x[i]));
  }
}

}  // namespace tenon::cpu::TENON_ISA

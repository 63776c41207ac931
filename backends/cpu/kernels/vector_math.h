// Elementary functions of float vectors, each within a few units in the last place.
#pragma once

#include "cpu/kernels/vector.h"

namespace tenon::cpu::TENON_ISA {

/// first + x * (second + x * ...).
template <class... Rest>
[[gnu::always_inline]] inline Floats Polynomial(Floats x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return Splat(first);
  } else {
    return MultiplyAdd(Polynomial(x, rest...), x, Splat(first));
  }
}

inline Floats Abs(Floats x) {
  return reinterpret_cast<Floats>(reinterpret_cast<Ints>(x) & INT32_MAX);
}

/// `magnitude` is not negative.
inline Floats WithSignOf(Floats magnitude, Floats x) {
  return reinterpret_cast<Floats>(reinterpret_cast<Ints>(magnitude) |
                                  (reinterpret_cast<Ints>(x) & INT32_MIN));
}

/// From 2^23 on, every float is whole; below, adding that pushes the fraction out.
inline Floats Round(Floats x) {
  const Floats size = Abs(x);
  return size < 0x1p23F ? WithSignOf((size + 0x1p23F) - 0x1p23F, x) : x;
}

inline Floats Floor(Floats x) {
  const Floats nearest = Round(x);
  return nearest > x ? nearest - 1.0F : nearest;
}

/// 2^(n - 1) * 2 exp(r), where x = n ln 2 + r. At the ends of the clamp the exponent's field is all
/// zeros or all ones, which gives 0 and infinity with no test.
[[gnu::always_inline]] inline Floats Exp(Floats x) {
  // The low bits of the shifted sum are n + 126, the biased exponent of 2^(n - 1).
  constexpr float kShift = 0x1.8p23F + 126;
  const Floats bounded = Clamp(x, Splat(-87.5F), Splat(89.4F));
  const Floats shifted = MultiplyAdd(bounded, Splat(1.44269504F), Splat(kShift));
  const Floats n = shifted - kShift;
  // ln 2 in two parts, the first short enough that its product with n is exact.
  const Floats coarse = MultiplyAdd(n, Splat(-0x1.62ep-1F), bounded);
  const Floats r = MultiplyAdd(n, Splat(-3.19461849e-5F), coarse);
  const Floats series = Polynomial(r, 2.0F, 2.0F, 1.0F, 1.0F / 3, 1.0F / 12, 1.0F / 60, 1.0F / 360);
  return series * reinterpret_cast<Floats>(reinterpret_cast<Ints>(shifted) << 23);
}

[[gnu::always_inline]] inline Floats Sigmoid(Floats x) {
  return 1.0F / (1.0F + Exp(-x));
}

[[gnu::always_inline]] inline Floats Silu(Floats x) {
  return x / (1.0F + Exp(-x));
}

inline Floats HardSigmoid(Floats x, Floats alpha, Floats beta) {
  return Clamp(MultiplyAdd(x, alpha, beta), Floats{}, Splat(1));
}

inline Floats Slope(Floats x, Floats slope) {
  return x < 0.0F ? x * slope : x;
}

/// Near zero the quotient would cancel, so a series takes over.
inline Floats Tanh(Floats x) {
  const Floats series =
      x * Polynomial(x * x, 1.0F, -1.0F / 3, 2.0F / 15, -17.0F / 315, 62.0F / 2835);
  return Abs(x) < 0.3F ? series : 1.0F - 2.0F / (Exp(x + x) + 1.0F);
}

/// A series near zero, and elsewhere formula 7.1.26 of Abramowitz and Stegun.
inline Floats Erf(Floats x) {
  const Floats square = x * x;
  const Floats series =
      x * 1.12837917F *
      Polynomial(square, 1.0F, -1.0F / 3, 1.0F / 10, -1.0F / 42, 1.0F / 216, -1.0F / 1320);
  const Floats t = 1.0F / MultiplyAdd(Abs(x), Splat(0.3275911F), Splat(1));
  const Floats tail =
      t * Polynomial(t, 0.254829592F, -0.284496736F, 1.421413741F, -1.453152027F, 1.061405429F);
  return square < 0.25F ? series : WithSignOf(1.0F - tail * Exp(-square), x);
}

inline Floats Gelu(Floats x) {
  return 0.5F * x * (1.0F + Erf(x * 0.707106781F));
}

/// (1 + tanh(u)) / 2 is sigmoid(2u).
inline Floats GeluTanh(Floats x) {
  return x * Sigmoid(x * Polynomial(x * x, 1.59576912F, 1.59576912F * 0.044715F));
}

inline Floats Log(Floats x) {
  for (int lane = 0; lane < kLanes; ++lane) {
    x[lane] = __builtin_logf(x[lane]);
  }
  return x;
}

inline Floats Power(Floats x, Floats exponent) {
  for (int lane = 0; lane < kLanes; ++lane) {
    x[lane] = exponent[lane] == 2 ? x[lane] * x[lane] : __builtin_powf(x[lane], exponent[lane]);
  }
  return x;
}

}  // namespace tenon::cpu::TENON_ISA

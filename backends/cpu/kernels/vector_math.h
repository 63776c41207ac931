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

/// Added to n, it leaves n + 126 in the low bits: the biased exponent of 2^(n - 1).
inline constexpr float kExponentShift = 0x1.8p23F + 126;

inline Floats PowerOfTwo(Floats shifted) {
  return reinterpret_cast<Floats>(reinterpret_cast<Ints>(shifted) << 23);
}

inline constexpr float kLn2 = 0.693147181F;
/// Beyond these, the exponent's field is all zeros or all ones, which gives 0 and infinity with no
/// test and no arithmetic on a denormal.
inline constexpr float kLeastExpArgument = -87.5F;
inline constexpr float kMostExpArgument = 89.4F;

/// This many doublings make a normal number of all that rounds to a denormal.
inline constexpr float kDenormalDoublings = 25;
inline constexpr float kDenormalScale = 0x1p-25F;

/// 2^(n + `doublings` - 1) * 2 exp(r) * `factor`, where x = n ln 2 + r is within the bounds above,
/// less `doublings` ln 2.
[[gnu::always_inline]] inline Floats ScaledExp(Floats x, Floats doublings, Floats factor) {
  const Floats shift = doublings + kExponentShift;
  const Floats shifted = MultiplyAdd(x, Splat(1.44269504F), shift);
  const Floats n = shifted - shift;
  // ln 2 in two parts, the first short enough that its product with n is exact.
  const Floats r = MultiplyAdd(n, Splat(-3.19461849e-5F), MultiplyAdd(n, Splat(-0x1.62ep-1F), x));
  return Polynomial(r, 2.0F, 2.0F, 1.0F, 1.0F / 3, 1.0F / 12, 1.0F / 60, 1.0F / 360) * factor *
         PowerOfTwo(shifted);
}

/// For a result that is added to a larger number: it is zero where it would be denormal.
[[gnu::always_inline]] inline Floats NormalExp(Floats x) {
  return ScaledExp(Clamp(x, Splat(kLeastExpArgument), Splat(kMostExpArgument)), Floats{}, Splat(1));
}

/// For x <= 0.
[[gnu::always_inline]] inline Floats ExpOfNegative(Floats x) {
  return ScaledExp(Max(Splat(kLeastExpArgument - kDenormalDoublings * kLn2), x),
                   Splat(kDenormalDoublings), Splat(kDenormalScale));
}

/// A lane has the same bits by either way, so it does not depend on the others.
[[gnu::always_inline]] inline Floats Exp(Floats x) {
  constexpr float kLeastUnscaled = -86;
  x = Min(Splat(kMostExpArgument), x);
  if (!AnyLess(x, Splat(kLeastUnscaled))) [[likely]] {
    return ScaledExp(x, Floats{}, Splat(1));
  }
  x = Max(Splat(kLeastExpArgument - kDenormalDoublings * kLn2), x);
  return ScaledExp(x, x < kLeastUnscaled ? Splat(kDenormalDoublings) : Floats{},
                   x < kLeastUnscaled ? Splat(kDenormalScale) : Splat(1));
}

/// `addend` + exp(-x) / 2^`halvings`, as `NormalExp` would give it but in fewer steps: ln 2 has one
/// part, and the polynomial is the best of degree five.
///
/// Each step waits for the one before, and the chain is too long for a processor to overlap one
/// vector's with the next. So several vectors take each step together.
template <int kCount>
[[gnu::always_inline]] inline void AddExpOfNegated(float addend, Floats (&x)[kCount],
                                                   float halvings = 0) {
  const float shift = kExponentShift - halvings;
  const Floats lowest = Splat(-kMostExpArgument - halvings * kLn2);
  const Floats highest = Splat(-kLeastExpArgument - halvings * kLn2);
  Floats shifted[kCount];
  Floats r[kCount];
  TENON_UNROLL
  for (int i = 0; i < kCount; ++i) {
    r[i] = Clamp(x[i], lowest, highest);
    shifted[i] = InOrder(MultiplyAdd(r[i], Splat(-1.44269504F), Splat(shift)));
  }
  TENON_UNROLL
  for (int i = 0; i < kCount; ++i) {
    const Floats n = shifted[i] - shift;
    if constexpr (kFusesMultiplyAdd) {
      r[i] = InOrder(MultiplyAdd(n, Splat(kLn2), r[i]));
    } else {
      r[i] = InOrder(n * 3.19461849e-5F + (n * 0x1.62ep-1F + r[i]));
    }
    x[i] = Splat(-0.016580612F);
  }
  constexpr float kSeries[] = {0.0837959509F, -0.333352732F, 0.999982984F, -1.99999941F, 2.0F};
  TENON_UNROLL
  for (const float coefficient : kSeries) {
    TENON_UNROLL
    for (int i = 0; i < kCount; ++i) {
      x[i] = InOrder(MultiplyAdd(x[i], r[i], Splat(coefficient)));
    }
  }
  TENON_UNROLL
  for (int i = 0; i < kCount; ++i) {
    x[i] = MultiplyAdd(x[i], PowerOfTwo(shifted[i]), Splat(addend));
  }
}

[[gnu::always_inline]] inline Floats Sigmoid(Floats x) {
  Floats divisor[] = {x};
  AddExpOfNegated(1, divisor);
  return 1.0F / divisor[0];
}

inline Floats HardSigmoid(Floats x, Floats alpha, Floats beta) {
  return Clamp(MultiplyAdd(x, alpha, beta), Floats{}, Splat(1));
}

inline Floats HardSwish(Floats x) {
  return x * HardSigmoid(x, Splat(1.0F / 6), Splat(0.5F));
}

inline Floats Slope(Floats x, Floats slope) {
  return x < 0.0F ? x * slope : x;
}

/// Near zero the quotient would cancel, so a series takes over.
template <int kCount>
[[gnu::always_inline]] inline void TanhOfEach(Floats (&x)[kCount]) {
  Floats divisors[kCount];
  TENON_UNROLL
  for (int i = 0; i < kCount; ++i) {
    divisors[i] = -2.0F * Abs(x[i]);
  }
  AddExpOfNegated(1, divisors);
  TENON_UNROLL
  for (int i = 0; i < kCount; ++i) {
    const Floats series =
        x[i] * Polynomial(x[i] * x[i], 1.0F, -1.0F / 3, 2.0F / 15, -17.0F / 315, 62.0F / 2835);
    x[i] = Abs(x[i]) < 0.3F ? series : WithSignOf(1.0F - 2.0F / divisors[i], x[i]);
  }
}

inline Floats Tanh(Floats x) {
  Floats each[] = {x};
  TanhOfEach(each);
  return each[0];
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
  // Further out the result is 1 anyway, and the product would be denormal.
  const Floats bell = NormalExp(-Min(Splat(32), square));
  return square < 0.25F ? series : WithSignOf(1.0F - tail * bell, x);
}

/// x / (1 + exp(-`argument(x)`)), or with 1 in place of the first x.
template <bool kGates, int kCount, class Argument>
[[gnu::always_inline]] inline void SigmoidOfEach(Floats (&x)[kCount], const Argument& argument) {
  Floats divisors[kCount];
  TENON_UNROLL
  for (int i = 0; i < kCount; ++i) {
    divisors[i] = argument(x[i]);
  }
  // A smaller divisor does not overflow while the quotient is still a denormal.
  const float one = kGates ? 1 : kDenormalScale;
  AddExpOfNegated(one, divisors, kGates ? 0 : kDenormalDoublings);
  TENON_UNROLL
  for (int i = 0; i < kCount; ++i) {
    x[i] = (kGates ? x[i] : Splat(one)) / divisors[i];
  }
}

/// (1 + tanh(u)) / 2 is sigmoid(2u).
inline Floats GeluTanhArgument(Floats x) {
  return x * Polynomial(x * x, 1.59576912F, 1.59576912F * 0.044715F);
}

/// log((1 + s) / (1 - s)), for |s| <= 1/3.
inline Floats LogOfRatio(Floats s) {
  return s * Polynomial(s * s, 2.0F, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9, 2.0F / 11, 2.0F / 13,
                        2.0F / 15);
}

/// n ln 2 + log(m), where x = 2^n m and m is within a factor of sqrt(2) of 1.
inline Floats Log(Floats x) {
  constexpr int32_t kHalfRoot = 0x3F3504F3;
  const Ints bits = reinterpret_cast<Ints>(x) & INT32_MAX;
  auto normal = reinterpret_cast<Wrapping>(bits);
  const bool has_special_lanes = AnyLess(x, Splat(0x1p-126F));
  if (has_special_lanes) [[unlikely]] {
    // A denormal is its bits, as an integer, times 2^-149.
    normal = bits < 1 << 23 ? reinterpret_cast<Wrapping>(ToFloats(bits)) - (149U << 23) : normal;
  }
  const auto shifted = reinterpret_cast<Ints>(normal - uint32_t{kHalfRoot});
  const Floats n = ToFloats(shifted >> 23);
  const auto m = reinterpret_cast<Floats>((shifted & 0x007FFFFF) + kHalfRoot);
  const Floats fine = MultiplyAdd(n, Splat(3.19461849e-5F), LogOfRatio((m - 1.0F) / (m + 1.0F)));
  const Floats log = x < kInfinity ? MultiplyAdd(n, Splat(0x1.62ep-1F), fine) : x;
  if (has_special_lanes) [[unlikely]] {
    return x < 0.0F ? Splat(__builtin_nanf("")) : x == 0.0F ? Splat(-kInfinity) : log;
  }
  return log;
}

/// The sum's rounding error is put back, which keeps all of a small `x`.
inline Floats LogOfOnePlus(Floats x) {
  const Floats sum = 1.0F + x;
  const Floats log = Log(sum);
  return ((sum == 1.0F) | (sum == kInfinity)) ? x
         : sum == 0.0F                        ? log
                                              : log + (x - (sum - 1.0F)) / sum;
}

/// The size is brought below tan(pi / 8) by a turn of an eighth or of a quarter.
inline Floats ArcTangent(Floats x) {
  const Floats size = Abs(x);
  const Ints is_small = size < 0.414213562F;
  const Ints is_large = size > 2.41421356F;
  const Floats t = (is_small   ? size
                    : is_large ? Splat(-1)
                               : size - 1.0F) /
                   (is_small   ? Splat(1)
                    : is_large ? size
                               : size + 1.0F);
  const Floats square = t * t;
  const Floats series = Polynomial(square, -1.0F / 3, 1.0F / 5, -1.0F / 7, 1.0F / 9, -1.0F / 11,
                                   1.0F / 13, -1.0F / 15, 1.0F / 17);
  const Floats turn = is_small ? Floats{} : is_large ? Splat(1.57079633F) : Splat(0.785398163F);
  return WithSignOf(turn + MultiplyAdd(series * square, t, t), x);
}

inline Floats Softplus(Floats x) {
  // Below this, log(1 + small) is `small`, and the series would work on denormals.
  constexpr float kNegligible = 0x1p-24F;
  const Floats small = ExpOfNegative(-Abs(Min(Splat(32), x)));
  const Floats bounded = Max(Splat(kNegligible), small);
  return Max(Floats{}, x) + (small < kNegligible ? small : LogOfRatio(bounded / (bounded + 2.0F)));
}

inline Floats Sign(Floats x) {
  return x > 0.0F ? Splat(1) : x < 0.0F ? Splat(-1) : x;
}

using Doubles = double __attribute__((vector_size(2 * sizeof(Floats))));

/// What is left of `x` after `turns` quarter turns, with enough of pi for all but huge angles.
[[gnu::always_inline]] inline Floats AngleAfter(Floats turns, Floats x) {
  if constexpr (!kFusesMultiplyAdd) {
    return __builtin_convertvector(__builtin_convertvector(x, Doubles) -
                                       __builtin_convertvector(turns, Doubles) * 1.5707963267948966,
                                   Floats);
  }
  x = MultiplyAdd(turns, Splat(-0x1.4442dp-24F), MultiplyAdd(turns, Splat(-0x1.921fb4p0F), x));
  return MultiplyAdd(turns, Splat(-0x1.846988p-48F), x);
}

/// The C library takes the sines of larger angles.
inline constexpr float kLargestAngle = 1e5F;

template <int kQuarters>
[[gnu::noinline]] Floats WithSinesOfHugeAngles(Floats x, Floats sines) {
  for (int lane = 0; lane < kLanes; ++lane) {
    if (__builtin_fabsf(x[lane]) > kLargestAngle) {
      sines[lane] = kQuarters == 0 ? __builtin_sinf(x[lane]) : __builtin_cosf(x[lane]);
    }
  }
  return sines;
}

/// sin(x + `kQuarters` pi / 2). The vectors take each step together, as for an exponential.
template <int kQuarters, int kCount>
[[gnu::always_inline]] inline void SineOfEach(Floats (&x)[kCount]) {
  // Adding this leaves the nearest integer in the low bits.
  constexpr float kShift = 0x1.8p23F;
  constexpr float kSeries[][2] = {{1.0F / 362880, 1.0F / 40320},
                                  {-1.0F / 5040, -1.0F / 720},
                                  {1.0F / 120, 1.0F / 24},
                                  {-1.0F / 6, -1.0F / 2},
                                  {1, 1}};
  Wrapping quarters[kCount];
  Floats angles[kCount];
  Floats series[kCount];
  TENON_UNROLL
  for (int i = 0; i < kCount; ++i) {
    const Floats shifted = MultiplyAdd(x[i], Splat(0.636619772F), Splat(kShift));
    quarters[i] = reinterpret_cast<Wrapping>(shifted) + kQuarters;
    angles[i] = InOrder(AngleAfter(shifted - kShift, x[i]));
    series[i] = (quarters[i] & 1) == 0 ? Floats{} : Splat(-1.0F / 3628800);
  }
  // Each lane takes the terms of the sine, or those of the cosine.
  TENON_UNROLL
  for (const auto& terms : kSeries) {
    TENON_UNROLL
    for (int i = 0; i < kCount; ++i) {
      const Floats term = (quarters[i] & 1) == 0 ? Splat(terms[0]) : Splat(terms[1]);
      series[i] = InOrder(MultiplyAdd(series[i], angles[i] * angles[i], term));
    }
  }
  TENON_UNROLL
  for (int i = 0; i < kCount; ++i) {
    const Floats size = (quarters[i] & 1) == 0 ? series[i] * angles[i] : series[i];
    const auto sines =
        reinterpret_cast<Floats>(reinterpret_cast<Wrapping>(size) ^ (quarters[i] << 30 & 1U << 31));
    if (AnyLess(Splat(kLargestAngle), Abs(x[i]))) [[unlikely]] {
      x[i] = WithSinesOfHugeAngles<kQuarters>(x[i], sines);
    } else {
      x[i] = sines;
    }
  }
}

template <int kQuarters>
Floats Sine(Floats x) {
  Floats each[] = {x};
  SineOfEach<kQuarters>(each);
  return each[0];
}

/// 2^(`exponent` log2 x), for a normal, positive x and a finite exponent. The logarithm's error
/// would be magnified, so that is taken in double.
inline Floats PowerOfPositive(Floats x, Floats exponent) {
  constexpr int32_t kHalfRoot = 0x3F3504F3;
  const Ints shifted = reinterpret_cast<Ints>(x) - kHalfRoot;
  const Doubles m = __builtin_convertvector(
      reinterpret_cast<Floats>((shifted & 0x007FFFFF) + kHalfRoot), Doubles);
  const Doubles s = (m - 1) / (m + 1);
  const Doubles square = s * s;
  Doubles series = square * (1.0 / 11) + 1.0 / 9;
  series = (((series * square + 1.0 / 7) * square + 1.0 / 5) * square + 1.0 / 3) * square + 1;
  const Doubles doublings =
      __builtin_convertvector(exponent, Doubles) *
      (__builtin_convertvector(shifted >> 23, Doubles) + s * series * 2.8853900817779268);
  const Ints n =
      RoundToInts(Clamp(__builtin_convertvector(doublings, Floats), Splat(-200), Splat(200)));
  const Floats r =
      Clamp(__builtin_convertvector(
                (doublings - __builtin_convertvector(n, Doubles)) * 0.6931471805599453, Floats),
            Splat(-1), Splat(1));
  // In two steps, as 2^n may be no float.
  const auto scale = [](Ints count) { return reinterpret_cast<Floats>((count + 127) << 23); };
  return Polynomial(r, 1.0F, 1.0F, 1.0F / 2, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720,
                    1.0F / 5040) *
         scale(n >> 1) * scale(n - (n >> 1));
}

/// Whether a comparison holds in some lane.
inline bool Any(Ints mask) {
  return AnyLess(Floats{}, mask ? Splat(1) : Floats{});
}

/// Normalizations square, GELU cubes, spectra take roots, and local response normalization takes
/// -0.75. Other whole exponents are left to the C library, whose results are exact where they can
/// be. No lane depends on its neighbours.
inline Floats Power(Floats x, Floats exponent) {
  const Floats product = x * x * (exponent == 3.0F ? x : Splat(1));
  const Ints is_product = (exponent == 2.0F) | (exponent == 3.0F);
  if (!Any(~is_product)) {
    return product;
  }
  const Floats root = SquareRoot(Abs(x));
  Floats result = is_product ? product : root;
  if (Any(exponent == -0.75F)) {
    result = exponent == -0.75F ? 1.0F / (root * SquareRoot(root)) : result;
  }
  Ints is_known = is_product | (((exponent == 0.5F) | (exponent == -0.75F)) & (x > 0.0F));
  if (!Any(~is_known)) {
    return result;
  }
  const Ints is_plain =
      ~is_known & (x >= 0x1p-126F) & (x < kInfinity) & (Abs(exponent - Round(exponent)) > 0.0F);
  result =
      is_plain ? PowerOfPositive(is_plain ? x : Splat(1), is_plain ? exponent : Floats{}) : result;
  is_known |= is_plain;
  if (Any(~is_known)) {
    for (int lane = 0; lane < kLanes; ++lane) {
      result[lane] = is_known[lane] != 0 ? result[lane] : __builtin_powf(x[lane], exponent[lane]);
    }
  }
  return result;
}

}  // namespace tenon::cpu::TENON_ISA

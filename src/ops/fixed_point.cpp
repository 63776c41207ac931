#include "ops/fixed_point.h"

#include <array>
#include <cmath>
#include <vector>
#include "base/fork.h"

namespace tenon::fixed_point {
namespace {

constexpr int32_t kLargestMagnitude = 1 << 15;

/// The product of a Qm and a Qn, as a Q(m + n).
int64_t TimesQ15(int64_t a, int64_t b) {
  return MultiplyRounding(a, b, 15);
}

/// exp(-fraction), for a Q0 in (0, 1/4], by four terms of the series about 1/8.
int64_t DecayWithinQuarter(int64_t fraction) {
  constexpr int64_t kAtCentre = 28918;
  constexpr int64_t kThird = 10923;
  const int64_t x = (1 << 12) - fraction;
  const int64_t square = TimesQ15(x, x);
  const int64_t higher = ShiftRounding(TimesQ15(square, square), 2) + TimesQ15(square, x);
  const int64_t series = x + ShiftRounding(TimesQ15(higher, kThird) + square, 1);
  return Saturate<int16_t>(kAtCentre + TimesQ15(kAtCentre, series));
}

/// exp(-x) as a Q0, for a positive x with `integer_bits`.
int64_t Decay(int64_t x, int integer_bits) {
  // exp(-1/4), exp(-1/2), ... exp(-8). Beyond those, a Q0 is zero.
  constexpr std::array<int64_t, 6> kFactors{25520, 19875, 12055, 4435, 600, 11};
  const int quarter_bits = 13 - integer_bits;
  const int64_t quarters = (x - 1) >> quarter_bits;
  int64_t result = DecayWithinQuarter((x - (quarters << quarter_bits)) << integer_bits);
  for (size_t bit = 0; bit < kFactors.size(); ++bit) {
    if ((quarters >> bit & 1) != 0) {
      result = TimesQ15(result, kFactors[bit]);
    }
  }
  return quarters >> kFactors.size() == 0 ? result : 0;
}

/// 2 / (1 + x) as a Q2, for a Q0 that is not negative, by three of Newton's steps.
int64_t TwiceReciprocal(int64_t x) {
  // 48/17 - 32/17 d is the best line through 1/d on [1/2, 1].
  constexpr int64_t kIntercept = 23130;
  constexpr int64_t kSlope = -15420;
  const int64_t half = (x + kOne + 1) / 2;
  int64_t estimate = kIntercept + TimesQ15(half, kSlope);
  for (int step = 0; step < 3; ++step) {
    estimate += 4 * TimesQ15(estimate, (1 << 13) - TimesQ15(half, estimate));
  }
  return estimate;
}

std::vector<int16_t> TabulateSigmoid() {
  std::vector<int16_t> table(kLargestMagnitude + 1, 1 << 14);
  for (int32_t x = 1; x <= kLargestMagnitude; ++x) {
    table[x] = Saturate<int16_t>(2 * TwiceReciprocal(Decay(x, 3)));
  }
  return table;
}

/// tanh(x) is 2 / (1 + exp(-2x)) - 1, and one more integer bit doubles x.
std::vector<int16_t> TabulateTanh(int integer_bits) {
  std::vector<int16_t> table(kLargestMagnitude + 1);
  for (int32_t x = 1; x <= kLargestMagnitude; ++x) {
    table[x] = Saturate<int16_t>(4 * (TwiceReciprocal(Decay(x, integer_bits + 1)) - (1 << 13)));
  }
  return table;
}

template <int kIntegerBits>
const int16_t* TanhTable() {
  const ForkDelay no_fork;
  static const std::vector<int16_t> kTable = TabulateTanh(kIntegerBits);
  return kTable.data();
}

Multiplier WithExponent(int64_t fraction, int exponent) {
  return {Saturate<int32_t>(fraction), static_cast<int16_t>(std::clamp(exponent, 0, 31)),
          static_cast<int16_t>(std::clamp(-exponent, 0, 62))};
}

}  // namespace

Multiplier Multiplier::Of(double factor) {
  int exponent = 0;
  const double fraction = std::frexp(std::min(factor, 0x1p30), &exponent);
  return WithExponent(std::llround(fraction * 0x1p31), exponent);
}

Multiplier Multiplier::InverseRoot(int32_t value) {
  if (value <= 1) {
    return {INT32_MAX};
  }
  // Powers of four bring the value into [1/4, 1) of 2^29.
  int64_t scaled = value;
  int exponent = -11;
  for (; scaled >= 1 << 29; scaled /= 4) {
    --exponent;
  }
  for (; scaled < 1 << 27; scaled *= 4) {
    ++exponent;
  }
  // Five of Newton's steps from 1, in int32 with three integer bits.
  const auto times = [](int64_t a, int64_t b) { return MultiplyRounding(a, b, 31); };
  constexpr int64_t kUnit = 1 << 28;
  const int64_t half = ShiftRounding(scaled / 2, 1);
  int64_t root = kUnit;
  for (int step = 0; step < 5; ++step) {
    const int64_t cube = Saturate<int32_t>(times(times(root, root), root) * 64);
    root = Saturate<int32_t>((times(kUnit + kUnit / 2, root) - times(half, cube)) * 8);
  }
  constexpr int64_t kRootOfHalf = 1518500250;
  return WithExponent(times(root, kRootOfHalf) << std::max(exponent, 0), std::min(exponent, 0));
}

Curve Curve::Sigmoid() {
  const ForkDelay no_fork;
  static const std::vector<int16_t> kTable = TabulateSigmoid();
  return {kTable.data(), kOne};
}

Curve Curve::Tanh(int integer_bits) {
  static constexpr std::array kTables{TanhTable<0>, TanhTable<1>, TanhTable<2>, TanhTable<3>,
                                      TanhTable<4>, TanhTable<5>, TanhTable<6>};
  return {kTables.at(integer_bits)(), 0};
}

}  // namespace tenon::fixed_point

// The arithmetic of quantized layers. Every back end must give these bits.
//
// Sums of integers are exact. All that follows is float32, one rounding for each operation as it is
// written here, with no fused multiply-add, so that any vector unit can repeat it. Most formulas
// give a result in "steps" of the output's scale, which `RoundSteps` turns into the stored value.
// A "centered" value is a stored one less its zero point.
//
// An operator with no formula here dequantizes its inputs, computes the real result, rounds that to
// float32 and quantizes it. `Clamp` within one encoding clamps the stored value between its two
// bounds, each quantized. `SquaredDifference` rounds the difference to float32.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

namespace tenon::quantized {

/// The stored value, before it is clamped to the range of its type. Ties go to the even number of
/// steps, which is what vector conversions do, and NaN becomes the real number zero.
inline double RoundSteps(float steps, int32_t zero_point) {
  return (std::isnan(steps) ? 0.0 : std::rint(steps)) + zero_point;
}

/// The stored value, for a type that holds [lowest, highest].
inline int32_t RoundSteps(float steps, int32_t zero_point, int32_t lowest, int32_t highest) {
  return static_cast<int32_t>(std::clamp<double>(RoundSteps(steps, zero_point), lowest, highest));
}

/// A division, because multiplying by the reciprocal would move values across ties.
inline float QuantizeSteps(float real, float scale) {
  return real / scale;
}

inline float Dequantize(int64_t centered, float scale) {
  return static_cast<float>(centered) * scale;
}

/// Output steps in one step of an input.
inline float Ratio(float input_scale, float output_scale) {
  return input_scale / output_scale;
}

/// Output steps in one unit of a product of two centered values. A float output has the scale 1.
inline float ProductRatio(float a_scale, float b_scale, float output_scale) {
  return (a_scale * b_scale) / output_scale;
}

/// Output steps in one unit of a sum of `count` centered values that is to be averaged.
inline float MeanRatio(float input_scale, float output_scale, int64_t count) {
  return (input_scale / output_scale) / static_cast<float>(count);
}

/// Scales an exact integer:
/// - `Quantize` from another encoding: the centered value, by `Ratio`;
/// - `Multiply`: the product of the centered values, by `ProductRatio`;
/// - `Convolution` and `MatMul`: the sum of such products and the bias, by `ProductRatio`;
/// - average `Pooling` and `Reduce`'s mean: the sum of centered values, by `MeanRatio`;
/// - `Reduce`'s sum: the same, for a count of 1.
inline float ScaledSteps(int64_t exact, float ratio) {
  return static_cast<float>(exact) * ratio;
}

/// `Add`, with each input's `Ratio`. `Subtract` negates the second ratio, which is exact.
inline float SumSteps(int64_t a_centered, float a_ratio, int64_t b_centered, float b_ratio) {
  return ScaledSteps(a_centered, a_ratio) + ScaledSteps(b_centered, b_ratio);
}

/// One tap of `Resize`. Along an axis, the sum starts at zero and takes the taps in order. The
/// innermost axis sums centered values, and each other axis the sums of the one inside it. The
/// last sum times `Ratio` is the result in steps.
inline float AddTap(float sum, double weight, float value) {
  return sum + static_cast<float>(weight) * value;
}

/// For an 8-bit `Softmax` with a positive beta: entry d is the exponential of an input that is d
/// steps below the largest in its row.
inline std::array<float, 256> SoftmaxTable(float input_scale, float beta) {
  // Smaller entries become zero, so that it makes no difference whether denormals are flushed.
  constexpr double kSmallest = 0x1p-64;
  std::array<float, 256> table{};
  for (int distance = 0; distance < 256; ++distance) {
    const double entry = std::exp(-static_cast<double>(beta) * input_scale * distance);
    table[distance] = entry < kSmallest ? 0 : static_cast<float>(entry);
  }
  return table;
}

/// Output steps in one unit of a table entry. `sum` adds the row's entries from first to last.
inline float SoftmaxRatio(float sum, float output_scale) {
  return 1.0F / (sum * output_scale);
}

}  // namespace tenon::quantized

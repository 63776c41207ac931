#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "tenon/operator.h"

namespace tenon::ops {

/// Quantizes float32 to uint8, each group of elements by the range that covers it and zero. The
/// outputs are the bytes, the groups' float32 scales, and their uint8 zero points. A group with a
/// NaN or an infinity gets a scale that is not finite, so all that is computed from it is NaN.
struct DynamicQuantize {
  /// A whole tensor's scale is a scalar. Other scales have the data's rank, and broadcast over it.
  enum class Group { Tensor, Image, Row };
  enum class Rule {
    /// ONNX's: the data is divided by the scale.
    Dividing,
    /// LiteRT's two: it is multiplied by the steps in a unit. The second has the zero point 128.
    Asymmetric,
    Symmetric,
  };

  Group group = Group::Tensor;
  Rule rule = Rule::Dividing;

  bool operator==(const DynamicQuantize&) const = default;
  static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops

namespace tenon {

/// How one group is stored: rint(x / factor), or rint(x * factor), with NaN as zero, plus the zero
/// point.
struct GroupQuantization {
  float factor;
  float scale;
  uint8_t zero_point;
};

inline uint8_t RoundToByte(float steps, int zero_point = 0) {
  const float rounded = std::isnan(steps) ? 0 : std::rint(steps);
  return static_cast<uint8_t>(std::clamp<float>(rounded + static_cast<float>(zero_point), 0, 255));
}

/// `lowest` is at most zero and `highest` at least, unless one is NaN.
inline GroupQuantization QuantizeRange(ops::DynamicQuantize::Rule rule, float lowest,
                                       float highest) {
  using enum ops::DynamicQuantize::Rule;
  if (rule == Dividing) {
    const float scale = highest == lowest ? 1 : (highest - lowest) / UINT8_MAX;
    return {scale, scale, RoundToByte(-lowest / scale)};
  }
  // Halves cannot overflow.
  const float half_range = highest / 2 - lowest / 2;
  if (!std::isfinite(half_range)) {
    constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
    return {kNan, kNan, 0};
  }
  // The bound keeps the factor of a tiny or an empty range finite, and its scale normal.
  constexpr float kLargestFactor = 0x1p126F;
  const float steps = rule == Symmetric ? INT8_MAX : UINT8_MAX / 2.0F;
  const float reach = rule == Symmetric ? std::max(highest, -lowest) : half_range;
  const float factor = reach > 0 ? std::min(steps / reach, kLargestFactor) : 1;
  return {factor, 1 / factor, rule == Symmetric ? uint8_t{128} : RoundToByte(-lowest * factor)};
}

}  // namespace tenon

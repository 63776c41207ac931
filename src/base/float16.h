// The two 16-bit float formats, held as their bits. Narrowing rounds to nearest, with ties to even.
// No function does arithmetic on a denormal, so none depends on whether the processor flushes them.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>

#include "tenon/data_type.h"

namespace tenon {

inline bool IsHalf(DataType type) {
  return type == DataType::Float16 || type == DataType::BFloat16;
}

/// It has no branch, so that a loop of it can be vectorized.
inline float Float16ToFloat(uint16_t half) {
  const uint32_t sign = static_cast<uint32_t>(half & 0x8000U) << 16;
  const int32_t magnitude = half & 0x7FFF;
  const auto denormal = std::bit_cast<int32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  // The exponent's bias goes from 15 to 127, and that of infinity and NaN from 31 to 255.
  const int32_t normal = (magnitude << 13) + (magnitude < 0x7C00 ? 112 << 23 : 224 << 23);
  const int32_t is_denormal = -static_cast<int32_t>(magnitude < 0x0400);
  return std::bit_cast<float>(sign | (denormal & is_denormal) | (normal & ~is_denormal));
}

/// Nor has this.
inline uint16_t FloatToFloat16(float value) {
  const uint32_t sign = (std::bit_cast<uint32_t>(value) >> 16) & 0x8000U;
  const int32_t magnitude = std::bit_cast<int32_t>(value) & INT32_MAX;
  // The last bit of 0.5 is worth 2^-24, so the sum rounds as a denormal must.
  const int32_t denormal =
      std::bit_cast<int32_t>(std::fabs(value) + 0.5F) - std::bit_cast<int32_t>(0.5F);
  const int32_t rounded = (magnitude - (112 << 23) + 0x0FFF + ((magnitude >> 13) & 1)) >> 13;
  const int32_t normal = std::min(rounded, 0x7C00) | (magnitude > 0x7F800000 ? 0x0200 : 0);
  const int32_t is_denormal = -static_cast<int32_t>(magnitude < 113 << 23);
  return sign | (denormal & is_denormal) | (normal & ~is_denormal);
}

inline float BFloat16ToFloat(uint16_t half) {
  return std::bit_cast<float>(static_cast<uint32_t>(half) << 16);
}

inline uint16_t FloatToBFloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  if (std::isnan(value)) {
    return (bits >> 16) | 0x0040U;
  }
  return (bits + 0x7FFFU + ((bits >> 16) & 1U)) >> 16;
}

/// The first step from a double to 16 bits. An inexact result gets an odd last bit, so that it
/// cannot pass for a tie in the second step.
inline float NarrowToOdd(double value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || !std::isfinite(nearest)) {
    return nearest;
  }
  const uint32_t overshoot = std::fabs(nearest) > std::fabs(value) ? 1 : 0;
  return std::bit_cast<float>((std::bit_cast<uint32_t>(nearest) - overshoot) | 1U);
}

}  // namespace tenon

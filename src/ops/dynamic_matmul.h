#pragma once

#include "tenon/operator.h"

namespace tenon::ops {

/// The product of bytes that were quantized in the same run, as float32: (data - zero point) x
/// weights in int32, times the scales, plus the bias. Only `RecognizeDynamicMatMul` makes one.
///
/// Inputs: int8 or uint8 data [..., K]; constant 8-bit weights [K, N] whose scale is 1; an optional
/// float32 bias [N]; float32 scales [N]; the data's zero point, a single element.
struct DynamicMatMul {
  static constexpr int kScales = 3;
  static constexpr int kZeroPoint = 4;

  static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops

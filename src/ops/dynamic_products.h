// Products of bytes that were quantized in the same run. Both give the float32
//
//     float(sum of (data - zero point) x weights + integer bias) x scales x weights' scale + bias
//
// in that order. Their inputs:
//   0  int8 or uint8 data, without quantization
//   1  constant 8-bit weights, with one scale or one for each channel
//   2  an optional bias for each channel: int32, or float32
//   3  float32 scales: one, or one for each channel if the weights' own scales are 1
//   4  the data's zero point
// The last two may also be what `DynamicQuantize` gives for each row of a matrix, or each image.
#pragma once

#include <cstdint>

#include "tenon/ops/convolution.h"
#include "tenon/ops/matmul.h"

namespace tenon::ops {

inline constexpr int kDynamicScales = 3;
inline constexpr int kDynamicZeroPoints = 4;
/// The most products in a sum, so that none leaves int32.
inline constexpr int64_t kDeepestDynamicSum = INT32_MAX / (UINT8_MAX * UINT8_MAX);

/// The weights are one matrix, and the data is not transposed.
struct DynamicMatMul {
  MatMul product;

  static const OperatorDefinition& Definition();
};

/// Over one or two axes.
struct DynamicConvolution {
  Convolution product;

  static const OperatorDefinition& Definition();
};

inline bool IsDynamicProduct(const Operator& op) {
  return op.Is<DynamicMatMul>() || op.Is<DynamicConvolution>();
}

/// Whether they take weights like these. `channels` is the length of their axis of output channels.
bool SuitDynamicProduct(const TensorInfo& weights, int64_t channels);

}  // namespace tenon::ops

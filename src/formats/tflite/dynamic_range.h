// Products of float data and integer weights, whose data LiteRT quantizes to 8 bits in each run.
#pragma once

#include "formats/tflite/node.h"
#include "tenon/ops/convolution.h"
#include "tenon/ops/matmul.h"

namespace tenon::tflite {

/// Whether the data and input 1 are such, and the dynamic operators take them. The weights have
/// their output channels on `channel_axis`. The bias may be null.
bool IsDynamicRange(Node& node, int channel_axis, const Term& bias, int data_slot = 0);

/// Each row of `x` has its own scale.
Term MultiplyDynamicRange(Node& node, const ops::MatMul& op, const Term& x, const Term& bias);

/// Each image has its own scale, or each pixel where XNNPACK takes the layer for a matrix product.
Term ConvolveDynamicRange(Node& node, const ops::Convolution& op, const Term& bias);

/// The data of a depthwise or a transposed convolution. If `IsDynamicRange`, each image is rounded
/// to 8 bits by its own range, and the float kernels sum the real numbers that those stand for.
Term RoundedIfDynamicRange(Node& node, int channel_axis, const Term& bias, int data_slot = 0);

}  // namespace tenon::tflite

// Products of float data and integer weights, whose data LiteRT quantizes to 8 bits in each run.
#pragma once

#include "formats/tflite/node.h"
#include "tenon/ops/convolution.h"
#include "tenon/ops/matmul.h"

namespace tenon::tflite {

/// Whether inputs 0 and 1 are such, and the dynamic operators take them. The weights have their
/// output channels on `channel_axis`. The bias may be null.
bool IsDynamicRange(Node& node, int channel_axis, const Term& bias);

/// Each row of `x` has its own scale.
Term MultiplyDynamicRange(Node& node, const ops::MatMul& op, const Term& x, const Term& bias);

/// Each image has its own scale, or each pixel where XNNPACK takes the layer for a matrix product.
Term ConvolveDynamicRange(Node& node, const ops::Convolution& op, const Term& bias);

}  // namespace tenon::tflite

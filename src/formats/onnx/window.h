// What the quantized convolutions and poolings share with the plain ones.
#pragma once

#include "formats/onnx/node.h"
#include "tenon/ops/pooling.h"

namespace tenon::onnx {

Term ToChannelsLast(const Term& x, int rank);
Term ToChannelsFirst(const Term& x, int rank);

/// The rank of a convolution's data, which is input 0, and of its weights.
int ConvolutionRank(Node& node, const Term& weights);
ops::Window ReadWindow(Node& node, int rank);
ops::Pooling ReadPooling(Node& node, ops::PoolingFunction function);
/// Where the stride exceeds the window, ONNX's formula for `SAME` padding can be negative. This
/// takes the share of that which belongs before the windows off channels-last data.
Term CropForSamePadding(Term x, const ops::Pooling& op);
/// Divides each window's sum by the kernel's size, even where a `ceil_mode` window overhangs the
/// padding. The data is channels-last.
Term AverageWholeWindows(Term x, ops::Pooling op);

}  // namespace tenon::onnx

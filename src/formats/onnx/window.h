// What the other operators over windows share with the plain convolutions and poolings.
#pragma once

#include "formats/onnx/node.h"
#include "tenon/ops/pooling.h"

namespace tenon::onnx {

/// An attribute's `length` entries, of which none is below `smallest`, which is also the default.
Term ReadSizes(Node& node, std::string_view name, int length, int64_t smallest);
/// Throws unless the attribute `kernel_shape` is empty, or what follows the weights' first two
/// axes.
void CheckKernelShape(const std::vector<int64_t>& kernel, const Term& weights);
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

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
/// `auto_pad` overrides `pads`. ONNX Runtime lets a pooling have both, and not a convolution.
ops::Window ReadWindow(Node& node, int rank, bool is_pooling = false);
ops::Pooling ReadPooling(Node& node, ops::PoolingFunction function);
/// Average pooling of channels-last data. With `divides_by_kernel`, each window's sum is divided by
/// the kernel's size, even where a `ceil_mode` window overhangs the padding.
Term AverageWindows(Term x, ops::Pooling op, bool divides_by_kernel);

}  // namespace tenon::onnx

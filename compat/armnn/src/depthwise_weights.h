#pragma once

#include "layer.h"

namespace armnn::detail {

/// The overload that took depthwise weights had them as [M, I, H, W] until 21.05, and then as
/// [1, H, W, I * M]. For such a constant layer, this gives the later form, or null if it has that.
std::shared_ptr<const StoredTensor> RearrangeDepthwiseWeights(const Layer& constant);

}  // namespace armnn::detail

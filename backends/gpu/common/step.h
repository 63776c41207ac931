#pragma once

#include <memory>
#include <vector>

#include "gpu/common/tuner.h"
#include "tenon/backend/backend.h"

namespace tenon::gpu {

/// Throws `Unsupported`, saying why, unless the layer's kernels can be written.
void RequireKernels(Resources& resources, const Layer& layer);

/// A step grows by the sole reader of its result for as long as that takes no further kernel.
std::vector<std::unique_ptr<Step>> CreateSteps(Resources& resources, Tuner& tuner,
                                               const Subgraph& subgraph);

}  // namespace tenon::gpu

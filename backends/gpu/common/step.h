#pragma once

#include <memory>
#include <vector>

#include "gpu/common/tuner.h"
#include "tenon/backend/backend.h"

namespace tenon::gpu {

/// Some layers as kernels. Throws `Unsupported`, saying why, if a layer has no kernel.
struct KernelList {
  KernelList(Resources& resources, std::span<const Layer* const> layers);

  NodeList nodes;
  std::deque<FusedKernel> kernels;
};

std::unique_ptr<Step> CreateStep(Resources& resources, Tuner& tuner,
                                 const std::vector<const Layer*>& layers,
                                 std::unique_ptr<const KernelList> list);

}  // namespace tenon::gpu

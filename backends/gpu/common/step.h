#pragma once

#include <memory>
#include <vector>

#include "gpu/common/tuner.h"
#include "tenon/backend/backend.h"

namespace tenon::gpu {

/// Some layers as passes. Throws `Unsupported`, saying why, if a layer has no kernel.
struct PassList {
  PassList(Resources& resources, std::span<const Layer* const> layers);

  NodeList nodes;
  std::deque<Pass> passes;
};

std::unique_ptr<Step> CreateStep(Resources& resources, Tuner& tuner,
                                 const std::vector<const Layer*>& layers,
                                 std::unique_ptr<const PassList> list);

}  // namespace tenon::gpu

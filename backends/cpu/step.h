#pragma once

#include "cpu/routine.h"

namespace tenon::cpu {

/// The step for `head` and the layers fused with it. The resources must outlive it.
std::unique_ptr<Step> CreateStep(const Resources& resources, std::span<const FusionGroup> groups);

}  // namespace tenon::cpu

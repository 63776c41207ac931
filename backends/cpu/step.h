#pragma once

#include "cpu/routine.h"

namespace tenon::cpu {

/// The step for `head` and the layers fused with it. The resources must outlive it.
std::unique_ptr<Step> CreateStep(const Resources& resources, const Layer& head,
                                 const Fusion& fusion);

}  // namespace tenon::cpu

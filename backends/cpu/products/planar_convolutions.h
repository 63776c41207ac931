// The direct convolutions over one or two axes: whole, and in strips.
#pragma once

#include "cpu/routine.h"

namespace tenon::cpu {

bool SuitsDepthwiseKernel(const Request& request);
std::unique_ptr<Routine> PlanGemmConvolution(const Request& request);
std::unique_ptr<Routine> PlanDepthwise(const Request& request);

/// These two need constant weights, and the second a channel multiplier of 1.
std::unique_ptr<StripRoutine> PlanGemmStrips(const Request& request);
std::unique_ptr<StripRoutine> PlanDepthwiseStrips(const Request& request);

}  // namespace tenon::cpu

// The direct convolutions over one or two axes: whole, and in strips.
#pragma once

#include "cpu/fusion/strip_routine.h"

namespace tenon::cpu {

/// Whether a tensor is so large that a kernel should ask for it ahead of its use. Below this, that
/// was measured to cost more than it saves.
inline bool IsStreamed(const Machine& machine, const Layout& tensor) {
  return static_cast<int64_t>(tensor.info.ByteSize()) >= machine.last_cache_bytes / 2;
}

bool SuitsDepthwiseKernel(const Request& request);
bool SuitsThinKernel(const Request& request);
std::unique_ptr<Routine> PlanGemmConvolution(const Request& request);
std::unique_ptr<Routine> PlanThinConvolution(const Request& request);
std::unique_ptr<Routine> PlanDepthwise(const Request& request);
/// Null unless the layer is a `TransposedConvolution` that suits the thin kernel.
std::unique_ptr<Routine> PlanThinUpsampling(const Request& request);

/// For one pixel of the result.
double ThinPixelCycles(const Machine& machine, const ThinShape& shape);

/// These need constant weights, and the last a channel multiplier of 1.
std::unique_ptr<StripRoutine> PlanGemmStrips(const Request& request, const StripPlace& place);
std::unique_ptr<StripRoutine> PlanThinStrips(const Request& request, const StripPlace& place);
std::unique_ptr<StripRoutine> PlanDepthwiseStrips(const Request& request, const StripPlace& place);

}  // namespace tenon::cpu

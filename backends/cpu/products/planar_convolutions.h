// The direct convolutions over one or two axes: whole, and in strips.
#pragma once

#include "cpu/fusion/strip_routine.h"

namespace tenon::cpu {

/// Whether a tensor is so large that a kernel should ask for it ahead of its use. Below this, that
/// was measured to cost more than it saves.
inline bool IsStreamed(const Layout& tensor) {
  constexpr size_t kLeastStreamedBytes = size_t{3} << 20;
  return tensor.info.ByteSize() >= kLeastStreamedBytes;
}

bool SuitsDepthwiseKernel(const Request& request);
bool SuitsThinKernel(const Request& request);
std::unique_ptr<Routine> PlanGemmConvolution(const Request& request);
std::unique_ptr<Routine> PlanThinConvolution(const Request& request);
std::unique_ptr<Routine> PlanDepthwise(const Request& request);
/// Null unless the layer is a `TransposedConvolution` that suits the thin kernel.
std::unique_ptr<Routine> PlanThinUpsampling(const Request& request);

/// For one pixel of the result.
double ThinPixelCycles(const ThinShape& shape);

/// These need constant weights, and the last a channel multiplier of 1.
std::unique_ptr<StripRoutine> PlanGemmStrips(const Request& request, const StripPlace& place);
std::unique_ptr<StripRoutine> PlanThinStrips(const Request& request, const StripPlace& place);
std::unique_ptr<StripRoutine> PlanDepthwiseStrips(const Request& request, const StripPlace& place);

}  // namespace tenon::cpu

// The 8-bit convolution that reads its windows in place: whole, and in strips.
#pragma once

#include "cpu/products/convolution_geometry.h"

namespace tenon::cpu {

bool SuitsWindowKernel(const Request& request, const ConvolutionGeometry& shape);
std::unique_ptr<Routine> PlanWindowConvolution(const Request& request,
                                               const ConvolutionGeometry& shape);
std::unique_ptr<StripRoutine> PlanWindowStrips(const Request& request, const StripPlace& place);

}  // namespace tenon::cpu

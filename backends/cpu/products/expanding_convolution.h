#pragma once

#include "cpu/routine.h"

namespace tenon::cpu {

/// For a float `TransposedConvolution` whose kernel is as large as its strides, with few output
/// channels. Null for any other layer.
std::unique_ptr<Routine> PlanExpandingConvolution(const Request& request);

}  // namespace tenon::cpu

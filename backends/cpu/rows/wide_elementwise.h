// Elementwise layers in the encodings that have no vector kernel. They fuse nothing.
#pragma once

#include "cpu/routine.h"

namespace tenon::cpu {

std::unique_ptr<Routine> PlanWideUnary(const Request& request);
std::unique_ptr<Routine> PlanWideClamp(const Request& request);
std::unique_ptr<Routine> PlanWideBinary(const Request& request);
std::unique_ptr<Routine> PlanWideCompare(const Request& request);
/// `Cast`, `Quantize` and `Dequantize`.
std::unique_ptr<Routine> PlanWideConversion(const Request& request);

}  // namespace tenon::cpu

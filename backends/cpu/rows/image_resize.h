#pragma once

#include "cpu/routine.h"
#include "tenon/backend/geometry.h"

namespace tenon::cpu {

/// Interpolation of float32 or quantized bytes. Null unless it changes just two adjacent axes, as
/// those of an NHWC or an NCHW image are.
std::unique_ptr<Routine> PlanImageResize(const Request& request, const ResizeGeometry& geometry);

}  // namespace tenon::cpu

#pragma once

#include <string>

#include "gpu/common/device.h"

namespace tenon::gpu {

/// A compute shader. Array k is the storage block at binding k, and the parameters are the vectors
/// from location 0. Work groups are numbered along x and then y.
std::string ToGlsl(const KernelText& text);

}  // namespace tenon::gpu

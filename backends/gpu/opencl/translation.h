#pragma once

#include <string>

#include "gpu/common/device.h"

namespace tenon::gpu {

/// The kernel `Main`. It takes a buffer and an offset in bytes for each array, and then the
/// parameters.
std::string ToOpenClC(const KernelText& text);

}  // namespace tenon::gpu

#pragma once

#include <memory>

#include "gpu/common/device.h"
#include "gpu/opencl/api.h"

namespace tenon::gpu {

/// With `shared`, the application's context, it imports that context's buffers. Otherwise it makes
/// a context of its own.
std::shared_ptr<Device> OpenClDevice(cl_device_id device, cl_context shared);

}  // namespace tenon::gpu

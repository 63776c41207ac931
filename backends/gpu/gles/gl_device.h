#pragma once

#include <EGL/egl.h>

#include <memory>

#include "gpu/common/device.h"

namespace tenon::gpu {

/// With `shared`, the application's context, it imports that context's buffers.
std::shared_ptr<Device> OpenGlDevice(EGLDisplay display, EGLContext shared);

}  // namespace tenon::gpu

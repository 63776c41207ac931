#pragma once

#include <functional>
#include <string>

namespace tenon {

/// Which device a back end works on.
struct DeviceChoice {
  /// Its index in `BackendStatus::devices`, or a part of its name in any letter case.
  std::string device{};
  /// The application's `cl_context` or `EGLContext`, whose buffers can then be bound. It decides
  /// the device, and must outlive the engine.
  void* context = nullptr;
  /// That `EGLContext`'s `EGLDisplay`.
  void* display = nullptr;
};

/// `done` of a back end's `total` kernels have been tuned for the shapes at hand.
using TuningProgress = std::function<void(int done, int total)>;

}  // namespace tenon

#pragma once

#include <unistd.h>

#include "gpu/common/text.h"

namespace tenon::gpu {

/// The process that started a driver. A forked child has none of the driver's threads, and would
/// wait for them for ever.
class Process {
 public:
  bool IsThis() const { return id_ == getpid(); }
  void Require() const {
    if (!IsThis()) {
      Fail(ErrorCode::BackendFailure,
           "the GPU's driver was started before this process was forked");
    }
  }

 private:
  pid_t id_ = getpid();
};

}  // namespace tenon::gpu

#pragma once

#include <optional>

#include "gpu/common/resources.h"

namespace tenon::gpu {

/// One context's share of the device's single line of work.
class DeviceQueue final : public Queue {
 public:
  DeviceQueue(EngineCache& cache, const Resources& resources)
      : Queue(cache), resources_(resources) {}

  void Flush() override { resources_.GetDevice().Flush(); }
  /// Throws if a kernel has found an index out of range.
  void Wait() override;
  /// Waits for the device, so a profile's times include each workload's launch.
  uint64_t RecordTimestamp() override;

  /// Four integers, which a kernel sets to 1, the low and high words of a wrong index, and the
  /// length of its axis.
  const Location& Status();
  /// Has the next wait read them.
  void ExpectStatus() { expects_status_ = true; }

 private:
  const Resources& resources_;
  std::optional<Location> status_;
  bool expects_status_ = false;
};

}  // namespace tenon::gpu

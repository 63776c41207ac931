#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "gpu/common/launch.h"
#include "tenon/backend/backend.h"

namespace tenon::gpu {

/// What one engine's steps share. Any thread may call it.
class Resources {
 public:
  Resources(std::shared_ptr<Device> device, BackendEnvironment environment);

  Device& GetDevice() const { return *device_; }
  const BackendEnvironment& Environment() const { return environment_; }

  Location Upload(std::span<const std::byte> bytes) const;
  Location GetResident(const Resident& resident);
  /// Drivers take no empty range, so it gives a stand-in for one. Throws if it is too large to
  /// bind.
  Range CheckedRange(Buffer* buffer, size_t offset, size_t bytes) const;

 private:
  std::shared_ptr<Device> device_;
  BackendEnvironment environment_;
  std::unique_ptr<Buffer> nothing_;
  std::mutex mutex_;
  std::map<std::pair<const void*, std::string>, Location> residents_;
};

}  // namespace tenon::gpu

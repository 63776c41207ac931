#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "gpu/common/device.h"
#include "gpu/common/process.h"

namespace tenon::gpu {

/// The devices that one API offers. A process opens each once, so that its engines share programs.
class DeviceList {
 public:
  using Open = std::function<std::shared_ptr<Device>()>;

  /// `find` throws, saying what it tried, if there is no driver.
  explicit DeviceList(std::vector<Open> (*find)()) : find_(find) {}

  /// By `DeviceChoice::device`. Throws, listing what there is, if no device suits.
  std::shared_ptr<Device> Choose(const std::string& wanted);
  std::vector<std::string> Describe();
  /// Keeps a device that is not listed from being closed in a forked child.
  std::shared_ptr<Device> Adopt(std::shared_ptr<Device> device) const;

 private:
  struct Entry {
    Open open;
    std::shared_ptr<Device> device{};
    std::string failure{};
  };

  std::vector<Entry>& Entries();
  static const std::shared_ptr<Device>& Opened(Entry& entry);
  std::vector<std::string> DescribeEntries();

  std::vector<Open> (*find_)();
  std::mutex mutex_;
  std::vector<Entry> entries_;
  Process process_;
};

/// Its name, and whether it is a software renderer.
std::string Describe(const DeviceInfo& info);

}  // namespace tenon::gpu

#include "gpu/common/device_list.h"

#include <algorithm>
#include <cctype>
#include <mutex>

#include "gpu/common/process.h"
#include "gpu/common/text.h"

namespace tenon::gpu {
namespace {

bool Contains(const std::string& text, const std::string& part) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return !std::ranges::search(text, part, {}, lower, lower).empty();
}

struct Entry {
  OpenDevice open;
  std::shared_ptr<Device> device{};
  std::string failure{};
};

struct DeviceList {
  Process process;
  /// For the entries.
  std::recursive_mutex mutex;
  std::vector<Entry> entries;
};

DeviceList& TheList() {
  // Never destroyed, since drivers may shut down first when the process exits.
  static auto& list = *new DeviceList;
  return list;
}

std::vector<Entry>& Entries() {
  DeviceList& list = TheList();
  list.process.Require();
  if (list.entries.empty()) {
    for (OpenDevice& open : FindDevices()) {
      list.entries.push_back({std::move(open)});
    }
  }
  return list.entries;
}

const std::shared_ptr<Device>& Opened(Entry& entry) {
  if (entry.device == nullptr || entry.device->IsLost()) {
    entry.device = nullptr;
    try {
      entry.device = entry.open();
    } catch (const Error& error) {
      entry.failure = error.what();
    }
  }
  return entry.device;
}

/// It is not listed, but a forked child must not close it either.
std::shared_ptr<Device> AdoptSharedDevice(const DeviceChoice& choice) {
  const Process process = TheList().process;
  auto* owner = new std::shared_ptr(OpenSharedDevice(choice));
  return {owner->get(), [owner, process](Device* /*device*/) {
            if (process.IsThis()) {
              delete owner;
            }
          }};
}

}  // namespace

std::string Describe(const DeviceInfo& info) {
  return info.name + (info.is_software ? " (software renderer)" : "");
}

std::vector<std::string> DescribeDevices() {
  const std::lock_guard lock(TheList().mutex);
  std::vector<std::string> lines;
  for (Entry& entry : Entries()) {
    lines.push_back(Opened(entry) != nullptr ? Describe(entry.device->Info())
                                             : "unusable: " + entry.failure);
  }
  return lines;
}

std::shared_ptr<Device> ChooseDevice(const DeviceChoice& choice) {
  const std::string& wanted = choice.device;
  if (choice.context != nullptr) {
    if (!wanted.empty()) {
      Fail(ErrorCode::InvalidArgument, "'{}' is given both a context and a device: give one",
           kBackendId);
    }
    return AdoptSharedDevice(choice);
  }
  const std::lock_guard lock(TheList().mutex);
  const bool is_index =
      !wanted.empty() && wanted.find_first_not_of("0123456789") == std::string::npos;
  std::shared_ptr<Device> software;
  int index = 0;
  for (Entry& entry : Entries()) {
    if ((is_index && wanted != std::to_string(index++)) || Opened(entry) == nullptr) {
      continue;
    }
    const DeviceInfo& info = entry.device->Info();
    if (wanted.empty() ? !info.is_software : is_index || Contains(info.name, wanted)) {
      return entry.device;
    }
    software = software == nullptr && wanted.empty() ? entry.device : software;
  }
  if (software != nullptr) {
    return software;
  }
  std::string tried;
  index = 0;
  for (const std::string& line : DescribeDevices()) {
    tried += Format("{}{}: {}", tried.empty() ? "" : "; ", index++, line);
  }
  if (wanted.empty()) {
    Fail(ErrorCode::BackendFailure, "no device can be used. {}", tried);
  }
  Fail(ErrorCode::InvalidArgument, "there is no usable device '{}'. There are {}", wanted, tried);
}

}  // namespace tenon::gpu

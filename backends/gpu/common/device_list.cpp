#include "gpu/common/device_list.h"

#include <algorithm>
#include <cctype>

#include "gpu/common/text.h"

namespace tenon::gpu {
namespace {

bool Contains(const std::string& text, const std::string& part) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return !std::ranges::search(text, part, {}, lower, lower).empty();
}

}  // namespace

std::string Describe(const DeviceInfo& info) {
  return info.name + (info.is_software ? " (software renderer)" : "");
}

std::vector<DeviceList::Entry>& DeviceList::Entries() {
  process_.Require();
  if (entries_.empty()) {
    for (Open& open : find_()) {
      entries_.push_back({std::move(open)});
    }
  }
  return entries_;
}

const std::shared_ptr<Device>& DeviceList::Opened(Entry& entry) {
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

std::vector<std::string> DeviceList::DescribeEntries() {
  std::vector<std::string> lines;
  for (Entry& entry : Entries()) {
    lines.push_back(Opened(entry) != nullptr ? gpu::Describe(entry.device->Info())
                                             : "unusable: " + entry.failure);
  }
  return lines;
}

std::shared_ptr<Device> DeviceList::Adopt(std::shared_ptr<Device> device) const {
  auto* owner = new std::shared_ptr(std::move(device));
  return {owner->get(), [owner, process = process_](Device* /*device*/) {
            if (process.IsThis()) {
              delete owner;
            }
          }};
}

std::vector<std::string> DeviceList::Describe() {
  const std::lock_guard lock(mutex_);
  return DescribeEntries();
}

std::shared_ptr<Device> DeviceList::Choose(const std::string& wanted) {
  const std::lock_guard lock(mutex_);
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
  for (const std::string& line : DescribeEntries()) {
    tried += Format("{}{}: {}", tried.empty() ? "" : "; ", index++, line);
  }
  if (wanted.empty()) {
    Fail(ErrorCode::BackendFailure, "no device can be used. {}", tried);
  }
  Fail(ErrorCode::InvalidArgument, "there is no usable device '{}'. There are {}", wanted, tried);
}

}  // namespace tenon::gpu

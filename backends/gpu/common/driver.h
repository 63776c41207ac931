// What each plug-in defines for its API.
#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "gpu/common/device.h"
#include "tenon/device.h"

namespace tenon::gpu {

using OpenDevice = std::function<std::shared_ptr<Device>()>;

extern const std::string_view kBackendId;
/// Throws, saying what it tried, if there is no driver.
std::vector<OpenDevice> FindDevices();
/// The device of the application's own context.
std::shared_ptr<Device> OpenSharedDevice(const DeviceChoice& choice);

}  // namespace tenon::gpu

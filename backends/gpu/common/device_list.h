// The devices that the API offers. A process opens each once, so that its engines share programs.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "gpu/common/driver.h"

namespace tenon::gpu {

/// Throws, listing what there is, if no device suits.
std::shared_ptr<Device> ChooseDevice(const DeviceChoice& choice);
std::vector<std::string> DescribeDevices();
/// Its name, and whether it is a software renderer.
std::string Describe(const DeviceInfo& info);

}  // namespace tenon::gpu

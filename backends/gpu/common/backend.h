#pragma once

#include <memory>
#include <string>

#include "gpu/common/device_list.h"
#include "tenon/backend/backend.h"

namespace tenon::gpu {

/// Opens the device of the application's own context.
using OpenShared = std::shared_ptr<Device> (*)(const DeviceChoice& choice);

/// The back end `id`, on the device that the environment chooses.
std::unique_ptr<Backend> CreateBackend(const std::string& id, DeviceList& devices,
                                       OpenShared open_shared,
                                       const BackendEnvironment& environment);

}  // namespace tenon::gpu

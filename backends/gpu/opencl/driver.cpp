#include "gpu/common/driver.h"

#include "gpu/common/text.h"
#include "gpu/opencl/cl_device.h"

namespace tenon::gpu {

const std::string_view kBackendId = "opencl";

std::vector<OpenDevice> FindDevices() {
  cl_uint count = 0;
  if (clGetPlatformIDs(0, nullptr, &count) != CL_SUCCESS || count == 0) {
    Fail(ErrorCode::BackendFailure, "no OpenCL driver is installed: the loader found no platform");
  }
  std::vector<cl_platform_id> platforms(count);
  Check(clGetPlatformIDs(count, platforms.data(), nullptr), "clGetPlatformIDs");
  std::vector<OpenDevice> found;
  std::string tried;
  for (cl_platform_id platform : platforms) {
    tried += (tried.empty() ? "" : ", ") + AskText(clGetPlatformInfo, platform, CL_PLATFORM_NAME);
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count) != CL_SUCCESS ||
        count == 0) {
      continue;
    }
    std::vector<cl_device_id> devices(count);
    Check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, devices.data(), nullptr),
          "clGetDeviceIDs");
    for (cl_device_id device : devices) {
      found.emplace_back([device] { return OpenClDevice(device, nullptr); });
    }
  }
  if (found.empty()) {
    Fail(ErrorCode::BackendFailure, "no OpenCL platform has a device: tried {}", tried);
  }
  return found;
}

std::shared_ptr<Device> OpenSharedDevice(const DeviceChoice& choice) {
  auto* context = static_cast<cl_context>(choice.context);
  std::vector<cl_device_id> devices(
      Ask<cl_uint>(clGetContextInfo, context, CL_CONTEXT_NUM_DEVICES));
  Check(clGetContextInfo(context, CL_CONTEXT_DEVICES, std::span(devices).size_bytes(),
                         static_cast<void*>(devices.data()), nullptr),
        "clGetContextInfo");
  return OpenClDevice(devices.at(0), context);
}

}  // namespace tenon::gpu

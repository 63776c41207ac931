#include "gpu/common/driver.h"

#include <EGL/egl.h>
#include <EGL/eglext.h>

#include <array>

#include "gpu/common/text.h"
#include "gpu/gles/gl_device.h"

namespace tenon::gpu {
namespace {

bool HasExtension(std::string_view name) {
  const char* names = eglQueryString(EGL_NO_DISPLAY, EGL_EXTENSIONS);
  return names != nullptr && std::string_view(names).find(name) != std::string_view::npos;
}

std::shared_ptr<Device> OpenDisplay(EGLDisplay display, std::string_view origin) {
  if (display == EGL_NO_DISPLAY || eglInitialize(display, nullptr, nullptr) == EGL_FALSE) {
    Fail(ErrorCode::BackendFailure, "EGL has no driver for {}: error {:#x}", origin, eglGetError());
  }
  return OpenGlDevice(display, EGL_NO_CONTEXT);
}

}  // namespace

const std::string_view kBackendId = "gles";

/// EGL's own list of devices, or else the one display that needs no window.
std::vector<OpenDevice> FindDevices() {
  std::vector<OpenDevice> found;
  std::array<EGLDeviceEXT, 32> devices{};
  EGLint count = 0;
  const auto query =
      reinterpret_cast<PFNEGLQUERYDEVICESEXTPROC>(eglGetProcAddress("eglQueryDevicesEXT"));
  if (query != nullptr && HasExtension("EGL_EXT_platform_device")) {
    query(devices.size(), devices.data(), &count);
  }
  for (EGLDeviceEXT device : std::span(devices).first(count)) {
    found.emplace_back([device] {
      return OpenDisplay(eglGetPlatformDisplay(EGL_PLATFORM_DEVICE_EXT, device, nullptr),
                         "the device");
    });
  }
  if (found.empty()) {
    found.emplace_back([] {
      return HasExtension("EGL_MESA_platform_surfaceless")
                 ? OpenDisplay(
                       eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, nullptr, nullptr),
                       "the surfaceless display")
                 : OpenDisplay(eglGetDisplay(EGL_DEFAULT_DISPLAY), "the default display");
    });
  }
  return found;
}

std::shared_ptr<Device> OpenSharedDevice(const DeviceChoice& choice) {
  if (choice.display == nullptr) {
    Fail(ErrorCode::InvalidArgument, "'gles' is given an EGLContext without its EGLDisplay");
  }
  return OpenGlDevice(choice.display, choice.context);
}

}  // namespace tenon::gpu

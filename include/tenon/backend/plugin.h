// How a shared library offers a back end. The file must be named libtenon_backend_<id>.so.
#pragma once

#include <cstdint>
#include <memory>

#include "tenon/backend/backend.h"
#include "tenon/export.h"

namespace tenon {

/// Changes whenever the SDK's binary interface does. A plug-in built for another is refused.
inline constexpr uint32_t kSdkVersion = 2;

struct BackendPlugin {
  /// Stays the first member in every version: nothing else is read unless it matches.
  uint32_t sdk_version = kSdkVersion;
  /// Throws `Error`, saying why, if the back end cannot work on this machine.
  std::unique_ptr<Backend> (*create)(const BackendEnvironment& environment) = nullptr;
  /// Leave this as it is. It shows that the plug-in and the application share one copy of Tenon.
  const OperatorDefinition& (*library_anchor)() = &ops::Input::Definition;
};

}  // namespace tenon

/// Each plug-in defines this function. The result must stay valid.
extern "C" TENON_API const tenon::BackendPlugin* tenon_backend_plugin();

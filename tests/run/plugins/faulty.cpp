// Plug-ins that must be refused, one for each FAULT_ definition.
#include "tenon/backend/plugin.h"

#if !defined(FAULT_FOREIGN)

namespace {

#if defined(FAULT_OUTDATED)
constexpr uint32_t kVersion = tenon::kSdkVersion - 1;
#else
constexpr uint32_t kVersion = tenon::kSdkVersion;
#endif

std::unique_ptr<tenon::Backend> Create(const tenon::BackendEnvironment& /*environment*/) {
  throw tenon::Error(tenon::ErrorCode::BackendFailure, "no driver was found");
}

}  // namespace

const tenon::BackendPlugin* tenon_backend_plugin() {
  static constexpr tenon::BackendPlugin kPlugin{kVersion, Create};
  return &kPlugin;
}

#endif

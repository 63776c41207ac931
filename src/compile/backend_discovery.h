// Finding back ends: those built in, and plug-ins in the directories that the caller names.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/backend/backend.h"

namespace tenon {

using CreateBackendFunction = std::unique_ptr<Backend> (*)(const BackendEnvironment&);

struct BuiltinBackend {
  std::string_view id;
  CreateBackendFunction create;
};

/// Defined with the back ends, so that the runtime depends on none of them.
std::span<const BuiltinBackend> BuiltinBackends();

struct BackendCandidate {
  std::string id;
  /// Empty for a built-in back end.
  std::filesystem::path path;
};

std::vector<BackendCandidate> BuiltinCandidates();
/// Those, and then the plug-ins by precedence. An id may come more than once. No file is opened.
std::vector<BackendCandidate> FindBackends(const std::vector<std::filesystem::path>& directories);

/// Loads the plug-in, if it is one, and starts the back end. Throws with the reason if it cannot.
std::unique_ptr<Backend> StartBackend(const BackendCandidate& candidate,
                                      const BackendEnvironment& environment);

}  // namespace tenon

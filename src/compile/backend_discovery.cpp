#include "compile/backend_discovery.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>

#include "base/check.h"
#include "base/paths.h"
#include "base/system_text.h"
#include "cache/weight_cache.h"
#include "sdk/host_memory.h"
#include "tenon/backend/plugin.h"
#include "tenon/engine.h"

namespace tenon {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "libtenon_backend_";
constexpr std::string_view kSuffix = ".so";

/// tenon-backends beside the library. A relative path would lead from the working directory.
fs::path InstallationDirectory() {
  Dl_info library{};
  if (dladdr(kPrefix.data(), &library) == 0 || !fs::path(library.dli_fname).is_absolute()) {
    return {};
  }
  return PathIn(fs::path(library.dli_fname).parent_path(), "tenon-backends");
}

void AppendPlugins(const fs::path& directory, std::vector<BackendCandidate>& candidates) {
  const auto first = std::ssize(candidates);
  std::error_code error;
  for (fs::directory_iterator entry(PathIn(directory, ""), error);
       !error && entry != fs::directory_iterator(); entry.increment(error)) {
    const std::string name = entry->path().filename();
    if (name.starts_with(kPrefix) && name.ends_with(kSuffix)) {
      const size_t length = name.size() - kPrefix.size() - kSuffix.size();
      candidates.push_back({name.substr(kPrefix.size(), length), entry->path()});
    }
  }
  std::ranges::sort(candidates.begin() + first, candidates.end(), {}, &BackendCandidate::id);
}

/// The library is never unloaded: errors, operators and drivers' threads may outlive the engine.
CreateBackendFunction LoadPlugin(const fs::path& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    Fail(ErrorCode::BackendFailure, "cannot load the plug-in: {}", dlerror());
  }
  const auto entry =
      reinterpret_cast<decltype(&tenon_backend_plugin)>(dlsym(library, "tenon_backend_plugin"));
  const BackendPlugin* plugin = entry != nullptr ? entry() : nullptr;
  if (plugin == nullptr) {
    Fail(ErrorCode::BackendFailure, "{} is not a Tenon plug-in: it has no tenon_backend_plugin",
         path.string());
  }
  if (plugin->sdk_version != kSdkVersion || plugin->create == nullptr) {
    Fail(ErrorCode::BackendFailure,
         "{} was built for SDK version {}, and this is version {}: rebuild it", path.string(),
         plugin->sdk_version, kSdkVersion);
  }
  if (&plugin->library_anchor() != &ops::Input::Definition()) {
    Fail(ErrorCode::BackendFailure,
         "{} uses another copy of Tenon than this program: link both to one shared library",
         path.string());
  }
  return plugin->create;
}

}  // namespace

std::vector<BackendCandidate> BuiltinCandidates() {
  std::vector<BackendCandidate> candidates;
  for (const BuiltinBackend& builtin : BuiltinBackends()) {
    candidates.push_back({std::string(builtin.id), {}});
  }
  return candidates;
}

std::vector<BackendCandidate> FindBackends(const std::vector<fs::path>& directories) {
  std::vector<BackendCandidate> candidates = BuiltinCandidates();
  for (const fs::path& directory : directories) {
    std::error_code error;
    Require(fs::is_directory(directory, error), "the back-end directory '{}' does not exist",
            directory.string());
    AppendPlugins(directory, candidates);
  }
  const char* variable = secure_getenv("TENON_BACKEND_PATH");
  for (std::string_view rest = variable != nullptr ? variable : ""; !rest.empty();) {
    // An empty entry does not mean the working directory, as it would in PATH.
    if (const std::string_view entry = TakeUpTo(rest, ':'); !entry.empty()) {
      AppendPlugins(entry, candidates);
    }
  }
  AppendPlugins(InstallationDirectory(), candidates);
  return candidates;
}

std::unique_ptr<Backend> StartBackend(const BackendCandidate& candidate,
                                      const BackendEnvironment& environment) {
  const CreateBackendFunction create =
      candidate.path.empty()
          ? std::ranges::find(BuiltinBackends(), candidate.id, &BuiltinBackend::id)->create
          : LoadPlugin(candidate.path);
  std::unique_ptr<Backend> backend = create(environment);
  if (backend == nullptr || backend->GetId() != candidate.id) {
    Fail(ErrorCode::BackendFailure, "{} did not make a back end with the id '{}' of its file name",
         candidate.path.string(), candidate.id);
  }
  const std::vector<const TensorHandleFactory*> factories = backend->GetHandleFactories();
  if (factories.empty() || std::ranges::count(factories, nullptr) > 0) {
    Fail(ErrorCode::BackendFailure, "the back end '{}' has no handle factory", candidate.id);
  }
  return backend;
}

std::vector<BackendStatus> ListBackends(const std::vector<fs::path>& directories) {
  ThreadPool pool({.threads = 1});
  const HostFactory host;
  WeightCache cache(host);
  std::vector<BackendStatus> statuses;
  for (const BackendCandidate& candidate : FindBackends(directories)) {
    BackendStatus status{candidate.id, candidate.path, false, "an earlier back end has this id"};
    if (std::ranges::find(statuses, candidate.id, &BackendStatus::id) == statuses.end()) {
      try {
        const std::unique_ptr<Backend> backend = StartBackend(candidate, {pool, host, cache});
        status.detail = backend->GetDescription();
        status.devices = backend->ListDevices();
        status.available = true;
      } catch (const std::exception& error) {
        status.detail = error.what();
      }
    }
    statuses.push_back(std::move(status));
  }
  return statuses;
}

}  // namespace tenon

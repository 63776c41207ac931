#include "compile/backend_set.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/check.h"
#include "compile/backend_discovery.h"

namespace tenon {
namespace {

[[noreturn]] void FailUnknown(const std::string& id, const std::vector<BackendCandidate>& found) {
  std::set<std::string> ids;
  for (const BackendCandidate& candidate : found) {
    ids.insert(candidate.id);
  }
  Fail(ErrorCode::InvalidArgument,
       "there is no back end '{}'; there are: {}. For a plug-in, name the directory that holds "
       "libtenon_backend_{}.so, or put it in TENON_BACKEND_PATH",
       id, Join(ids), id);
}

bool IsBuiltin(const std::string& id) {
  return std::ranges::count(BuiltinBackends(), id, &BuiltinBackend::id) > 0;
}

/// Built-in back ends take precedence, so plug-ins are looked for only if another is asked for.
std::vector<BackendCandidate> CandidatesFor(const CompileOptions& options) {
  const bool suffice = options.backend_directories.empty() && options.pinned_layers.empty() &&
                       std::ranges::all_of(options.backends, IsBuiltin);
  return suffice ? BuiltinCandidates() : FindBackends(options.backend_directories);
}

}  // namespace

BackendSet StartBackends(const CompileOptions& options, const BackendEnvironment& environment) {
  Require(!options.backends.empty(), "the list of back ends is empty");
  const std::vector<BackendCandidate> candidates = CandidatesFor(options);
  BackendSet backends;
  const auto start = [&](const std::string& id, bool is_listed) {
    if (std::ranges::find(backends, id, &BackendEntry::id) != backends.end()) {
      return;
    }
    const auto candidate = std::ranges::find(candidates, id, &BackendCandidate::id);
    if (candidate == candidates.end()) {
      FailUnknown(id, candidates);
    }
    BackendEntry& entry = backends.emplace_back(BackendEntry{.id = id, .is_listed = is_listed});
    try {
      BackendEnvironment own = environment;
      own.options = options;
      if (const auto choice = options.devices.find(id); choice != options.devices.end()) {
        own.device = choice->second;
      }
      entry.backend = StartBackend(*candidate, own);
      entry.description = entry.backend->GetDescription();
      entry.factories = entry.backend->GetHandleFactories();
    } catch (const std::runtime_error& error) {
      // A built-in back end fails only for a wrong setting, which must not go unseen; nor may the
      // want of a device that was asked for.
      if (candidate->path.empty() || options.devices.contains(id)) {
        throw;
      }
      entry.failure = error.what();
    }
  };

  for (const std::string& id : options.backends) {
    start(id, true);
  }
  if (std::ranges::none_of(backends, [](const auto& entry) { return entry.backend != nullptr; })) {
    const auto failures = std::views::transform(backends, [](const BackendEntry& entry) {
      return Format("'{}': {}", entry.id, entry.failure);
    });
    Fail(ErrorCode::BackendFailure, "none of the listed back ends is available. {}",
         Join(failures, "; "));
  }
  if (!options.strict) {
    start("reference", true);
  }
  for (const auto& [layer, id] : options.pinned_layers) {
    start(id, false);
  }
  for (const auto& [id, choice] : options.devices) {
    const auto entry = std::ranges::find(backends, id, &BackendEntry::id);
    Require(entry != backends.end(), "a device is chosen for '{}', which is not a listed back end",
            id);
    Require(!IsBuiltin(id), "the back end '{}' has no devices to choose from", id);
  }
  return backends;
}

}  // namespace tenon

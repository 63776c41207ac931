#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/backend/backend.h"
#include "tenon/engine.h"

namespace tenon {

/// One of an engine's back ends.
struct BackendEntry {
  std::string id;
  /// Null if it could not start, and `failure` then says why.
  std::unique_ptr<Backend> backend{};
  std::string failure{};
  std::string description{};
  std::vector<const TensorHandleFactory*> factories{};
  /// False for a back end that takes only the layers pinned to it.
  bool is_listed = true;
};

/// In the order in which they are asked.
using BackendSet = std::vector<BackendEntry>;

/// Starts the listed back ends, then `reference` unless the options are strict, then pinned ones.
/// An unknown id is an error, and so is a list of which none starts.
BackendSet StartBackends(const CompileOptions& options, const BackendEnvironment& environment);

}  // namespace tenon

#pragma once

#include <memory>

#include "tenon/backend/backend.h"

namespace tenon {

/// Runs each layer alone, by its operator's own kernel: the oracle, and the last resort.
std::unique_ptr<Backend> CreateReferenceBackend(const BackendEnvironment& environment);

}  // namespace tenon

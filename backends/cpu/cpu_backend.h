#pragma once

#include <memory>

#include "tenon/backend/backend.h"

namespace tenon {

/// The tuned back end, "cpu". Throws if `TENON_CPU_ISA` names no instruction set.
std::unique_ptr<Backend> CreateCpuBackend(const BackendEnvironment& environment);

}  // namespace tenon

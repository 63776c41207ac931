// Whether a stage can read and write the application's memory in place.
#pragma once

#include <span>
#include <vector>

#include "run/engine_state.h"
#include "run/variable.h"

namespace tenon {

/// A slot that a wire fills or receives.
struct Boundary {
  int slot = kNone;
  int wire = kNone;
  bool is_output = false;
  /// Why the values are copied. Null if the slot lies in the wire's memory.
  const char* obstacle = nullptr;
};

/// Appends all that `DecideBoundaries` depends on besides the plan, without allocating.
void AppendBoundaryKey(const CompiledStage& stage, std::span<const Wire> wires, CacheKey& key);

/// The inputs' boundaries, and then the outputs'. The wires must describe the plan's tensors.
std::vector<Boundary> DecideBoundaries(const CompiledStage& stage, const Plan& plan,
                                       std::span<const Wire> wires);

/// Throws unless the boundary is no copy, or one that the wire allows and the host can make.
void RequireCopyAllowed(const Boundary& boundary, const Wire& wire);

}  // namespace tenon

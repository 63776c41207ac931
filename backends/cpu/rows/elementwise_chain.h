// Elementwise layers of one shape, run together a piece at a time, so that what passes between them
// stays in the first-level cache.
#pragma once

#include <vector>

#include "cpu/routine.h"

namespace tenon::cpu {

/// Whether a result is too large to stay in that cache as a whole.
bool IsWorthPieces(const Layout& result);

/// Each stage is a request for one thread. Input `carried[k]` of stage k is the result of the stage
/// before; the first stage's entry is not read. Its slots are the stages', one after another.
std::unique_ptr<Routine> PlanElementwiseChain(const Request& whole, std::span<const Request> stages,
                                              std::span<const int> carried);

}  // namespace tenon::cpu

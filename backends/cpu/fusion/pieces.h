// Elementwise layers of one shape, run together a piece at a time, so that what passes between them
// stays in the first-level cache.
#pragma once

#include <vector>

#include "cpu/routine.h"

namespace tenon::cpu {

/// Whether a result is too large to stay in that cache as a whole.
bool IsWorthPieces(const Layout& result);

/// Each link is a request for one thread. Input `carried[k]` of link k is the result of the link
/// before; the first link's entry is not read. Its slots are the links', one after another.
std::unique_ptr<Routine> PlanPieces(const Request& whole, std::span<const Request> links,
                                    std::span<const int> carried);

}  // namespace tenon::cpu

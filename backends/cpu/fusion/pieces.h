// Elementwise layers of one shape, run together a piece at a time, so that what passes between them
// stays in the first-level cache.
#pragma once

#include "cpu/fusion/chain.h"

namespace tenon::cpu {

/// How many of the first links can, with results too large to stay in that cache as a whole.
size_t CountLinksInPieces(std::span<const LinkRequest> links);

/// Its slots are the links', one after another.
std::unique_ptr<Routine> PlanPieces(const Request& whole, std::span<const LinkRequest> links);

}  // namespace tenon::cpu

// Layers over large images, run together a few rows at a time. What passes from one to the next
// lies in a ring of rows that stays in the second-level cache, and never exists as a whole. No
// result depends on where the strips, or the threads' tiles, are cut.
#pragma once

#include "cpu/fusion/chain.h"
#include "cpu/fusion/strip_routine.h"

namespace tenon::cpu {

/// As many of the first links as gain by strips. It has no routine if they are fewer than `least`.
JoinedLinks PlanStrips(const Request& whole, std::span<const LinkRequest> links, size_t least);

/// For a layer that makes each row of its result from rows that no other one needs: an elementwise
/// one, a transposition, or a pooling that `PoolsInStrips`. Its usual routine is planned for a row.
std::unique_ptr<StripRoutine> PlanRowByRow(const Request& request, const StripPlace& place);

}  // namespace tenon::cpu

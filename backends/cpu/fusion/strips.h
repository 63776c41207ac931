// Layers over large images, run together a few rows at a time. What passes from one to the next
// lies in a ring of rows that stays in the second-level cache, and never exists as a whole. Each
// thread takes a band of the last result, and computes again the few rows that it shares with the
// next band. No result depends on where the strips or the bands are cut.
#pragma once

#include <vector>

#include "cpu/routine.h"

namespace tenon::cpu {

struct StripLink {
  std::unique_ptr<StripRoutine> routine{};
  /// As `Link::slots`.
  std::vector<int> slots{};
  Layout output{};
};

/// Whether a result is large enough to keep in a ring.
bool IsWorthStrips(const Layout& result);

/// Whether, with `next` after `links`, few rows are computed twice.
bool CanJoinStrips(std::span<const StripLink> links, const StripLink& next, int threads);

/// Its slots are those of the links, one after another.
std::unique_ptr<Routine> PlanStrips(const Request& request, std::vector<StripLink> links);

/// For a layer that makes each row of its result from rows that no other one needs: an elementwise
/// one, a transposition, or a pooling that `PoolsInStrips`. Its usual routine is planned for a row.
std::unique_ptr<StripRoutine> PlanRowByRow(const Request& request, int carried);

}  // namespace tenon::cpu

// Planning links: one alone, or several as one routine.
#pragma once

#include <vector>

#include "cpu/routine.h"

namespace tenon::cpu {

/// A link in a sequence, and where its operands come from.
struct Stage {
  /// In place of a slot: the result of the stage before.
  static constexpr int kCarried = -1;

  Link link;
  /// The sequence's slot for each of the link's.
  std::vector<int> slots;
};

/// The routine of the request's layer and fusion. An `Add` that turned out to broadcast makes it a
/// sequence of single layers.
std::unique_ptr<Routine> PlanLink(const Request& request);

/// Stages one after another, with their results in scratch, or together in strips where that pays.
/// The request has the slots and the output of the whole.
std::unique_ptr<Routine> PlanSequence(const Request& request, std::span<const Stage> stages);

}  // namespace tenon::cpu

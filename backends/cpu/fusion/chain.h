// Planning fusion groups: one alone, or several as one routine.
#pragma once

#include <vector>

#include "cpu/routine.h"

namespace tenon::cpu {

/// A group in a chain, and where its operands come from.
struct Link {
  /// In place of a slot: the result of the link before.
  static constexpr int kCarried = -1;

  FusionGroup group;
  /// The chain's slot for each of the group's.
  std::vector<int> slots;
};

/// A link with the layouts of its own slots.
struct LinkRequest {
  /// With the resources of the whole chain, or with their serial ones.
  Request With(const Resources& resources) const {
    return {resources, *link.group.head, link.group.fusion, specialization, inputs, {&output, 1}};
  }

  const Link& link;
  const Specialization& specialization;
  Layout output;
  std::vector<Layout> inputs{};
  /// The slot of the result of the link before, or -1.
  int carried = -1;
};

/// Some links as one routine, whose slots are theirs, one after another.
struct JoinedLinks {
  std::unique_ptr<Routine> routine;
  size_t count;
};

/// Whether the fused `Add` turned out to broadcast.
bool AddBroadcasts(const Request& request);

/// The routine of the request's layer and fusion. An `Add` that turned out to broadcast makes it a
/// chain of single layers.
std::unique_ptr<Routine> PlanGroup(const Request& request);

/// Links one after another, with their results in scratch, or together in strips where that pays.
/// The request has the slots and the output of the whole.
std::unique_ptr<Routine> PlanChain(const Request& request, std::span<const Link> links);

}  // namespace tenon::cpu

// Links of cheap float arithmetic that one kernel applies together, in registers.
#pragma once

#include <span>
#include <vector>

#include "cpu/routine.h"

namespace tenon::cpu {

/// A link of a chain, cut to one piece.
struct PieceRequest {
  Request With(const Resources& resources, const Specialization& specialization) const {
    return {resources, *group.head, group.fusion, specialization, inputs, {&output, 1}};
  }

  const FusionGroup& group;
  std::vector<Layout> inputs;
  Layout output;
  /// The slot of the result of the link before, or -1.
  int carried;
};

/// How many of the first links can be one run. Fewer than two gain nothing.
size_t CountArithmeticLinks(std::span<const PieceRequest> links, const KernelTable& kernels);

/// Its slots are those of the links, one after another. The request gives only the resources.
std::unique_ptr<Routine> PlanArithmeticRun(const Request& request,
                                           std::span<const PieceRequest> links);

}  // namespace tenon::cpu

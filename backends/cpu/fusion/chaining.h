// Which fusion groups form one chain, so that what passes between them can stay in the cache.
#pragma once

#include <vector>

#include "cpu/fusion/fusion.h"
#include "cpu/machine/machine.h"

namespace tenon::cpu {

/// An image of fewer bytes stays in the second-level cache anyway.
inline int64_t LeastStripImageBytes(const Machine& machine) {
  return machine.BlockBytes();
}

/// Fewer elements gain nothing from passing through elementwise layers in pieces.
inline constexpr int64_t kLeastChainedElements = 32 * 1024;
/// More would leave each too few rows, and a profile too little detail.
inline constexpr size_t kMostLinks = 8;

/// The group that starts at `head`, and those that may pay to run with it. Each alone reads the
/// result of the one before, and reads it once.
std::vector<FusionGroup> FindChain(const Machine& machine, const Layer& head,
                                   const IsFree& is_free);

}  // namespace tenon::cpu

// Which layers may treat denormals as zero. Arithmetic on one takes many processors a hundred times
// as long, and a product meets each of its numbers many times over.
#pragma once

#include <map>
#include <memory_resource>
#include <utility>

#include "cpu/fusion/fusion.h"

namespace tenon::cpu {

/// Remembers what it finds out about values, so that it takes linear time over a whole graph.
class DenormalAnalysis {
 public:
  /// Whether the group's kernel may flush denormals. A product may, and so may a softmax that only
  /// feeds products, unless a later layer could tell a tiny result from zero.
  bool MayFlush(const FusionGroup& group);

 private:
  /// A value, and whether it holds the tail of an exponential.
  using Trace = std::pair<const Value*, bool>;

  bool AreDenormalsSeen(const Value* result, bool is_tail);

  std::pmr::monotonic_buffer_resource arena_;
  std::pmr::map<Trace, bool> is_seen_{&arena_};
};

}  // namespace tenon::cpu

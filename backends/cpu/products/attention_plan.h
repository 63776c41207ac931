// All that attention derives from shapes and strides. A KV cache has a new length for each token,
// so planning allocates nothing and is brief.
#pragma once

#include <optional>

#include "cpu/partition.h"
#include "cpu/routine.h"
#include "tenon/backend/fused_ops.h"

namespace tenon::cpu {

/// A *group* is the heads that share their keys and values. A *block* is some queries of one
/// head, or if the queries are few, all those of some of a group's heads.
struct AttentionPlan {
  /// An operand as one matrix for each head. Strides count elements, and are 0 where it broadcasts.
  struct Matrices {
    /// Along the axes of `groups`.
    Strides groups{};
    int64_t head = 0;
    int64_t row = 0;
    int64_t column = 0;
  };

  /// Offsets in a thread's scratch, which starts with the kernel's.
  struct ThreadScratch {
    size_t shares = 0;
    size_t queries = 0;
    size_t scores = 0;
    size_t sums = 0;
  };

  /// With what no shape changes.
  explicit AttentionPlan(const Layer& layer);

  const ops::Attention* op;
  const Value* new_key_count;

  /// The result's leading axes, of which the last counts groups.
  Shape groups;
  int64_t group_count = 1;
  int64_t group_heads = 1;
  int64_t queries = 0;
  int64_t depth = 0;
  int64_t width = 0;
  int64_t keys = 0;
  /// Fewer if a mask broadcasts the scores of a single key.
  int64_t own_keys = 0;
  /// Fewer if a mask ends before the keys do.
  int64_t covered_keys = 0;
  std::optional<int64_t> new_keys;
  bool has_lengths = false;

  Matrices query;
  Matrices key;
  Matrices value;
  Matrices output;
  std::optional<Matrices> bias;
  std::optional<Matrices> condition;

  /// There are queries enough for one in each lane.
  bool fills_lanes = false;
  /// If so, the rows are the queries of each head. Otherwise they are the heads of each group.
  Partition blocks{};
  int threads = 1;
  /// Whole vectors, so that no load or store of scores spans two lines.
  int64_t score_stride = 0;
  ThreadScratch scratch;
  ThreadParts thread_parts;
};

/// Fits the plan to the request's shapes. The result must have elements.
void PlanAttention(const Request& request, AttentionPlan& plan, ScratchLayout& scratch);

}  // namespace tenon::cpu

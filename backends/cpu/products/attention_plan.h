// All that attention derives from shapes and strides. A KV cache has a new length for each token,
// so planning allocates nothing and takes a few dozen integer operations.
#pragma once

#include <optional>

#include "cpu/routine.h"
#include "tenon/backend/fused_ops.h"

namespace tenon::cpu {

/// A *group* is the heads that share their keys and values. A task takes some of a group's blocks,
/// and a *block* is some queries of some of its heads.
struct AttentionPlan {
  /// An operand as one matrix for each head. Strides count elements, and are 0 where it broadcasts.
  struct Matrices {
    /// Along the axes of `groups`.
    Strides groups{};
    int64_t head = 0;
    int64_t row = 0;
    int64_t column = 0;
  };

  /// Offsets in a thread's scratch, which starts with the GEMM's.
  struct ThreadScratch {
    size_t pointers = 0;
    size_t shares = 0;
    size_t queries = 0;
    size_t scores = 0;
    size_t sums = 0;
    size_t packed_keys = 0;
    size_t packed_values = 0;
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

  /// Otherwise keys and values are read where they lie, and a block has all the queries.
  bool packs = false;
  /// One, if it packs.
  int64_t block_heads = 1;
  int64_t block_queries = 1;
  /// In a group.
  int64_t head_blocks = 1;
  int64_t blocks = 1;
  int64_t tasks = 1;
  int threads = 1;
  /// Whole vectors, so that no load or store of scores spans two lines.
  int64_t score_stride = 0;
  ThreadScratch scratch;
  ThreadParts thread_parts;
};

/// Fits the plan to the request's shapes. The result must have elements.
void PlanAttention(const Request& request, AttentionPlan& plan, ScratchLayout& scratch);

}  // namespace tenon::cpu

// Which of a stage's executions a run uses. Shapes that come back, as those of a few cameras do,
// each keep one, and so cost nothing. Shapes that do not, as a growing KV cache's, resize the last.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "run/execution.h"

namespace tenon {

/// All that tells a stage's executions apart.
struct ExecutionKey {
  /// The inputs' shapes, and the values of those that decide shapes.
  BudgetedVector<int64_t> shapes;
  /// See `AppendBoundaryKey`.
  BudgetedVector<int64_t> boundaries;

  bool operator==(const ExecutionKey&) const = default;
};

class ExecutionCache {
 public:
  ExecutionCache(Workspace& workspace, const Stage& stage) : workspace_(workspace), stage_(stage) {}

  /// Null if there is none. It never allocates.
  Execution* Find(const ExecutionKey& key);
  /// An execution for a key that was not found, with the shapes that follow from `inputs`. Unless
  /// `keeps_latest`, that may be the latest one.
  Execution& Plan(const ExecutionKey& key, std::span<const TensorView> inputs, bool keeps_latest);

  /// The one that was last found or planned, or null.
  Execution* Latest() const {
    return entries_.empty() ? nullptr : entries_.front().execution.get();
  }
  /// From now on it is never resized.
  void PinLatest() { entries_.front().is_pinned = true; }
  void DropLatest() { entries_.erase(entries_.begin()); }
  void Clear() { entries_.clear(); }

 private:
  struct Entry {
    ExecutionKey key;
    size_t hash;
    std::unique_ptr<Execution> execution;
    bool is_pinned = false;
  };

  size_t Capacity() const { return workspace_.engine.options.plan_cache_size; }
  Execution& ResizeLatest(const ExecutionKey& key, size_t hash);
  Execution& Insert(const ExecutionKey& key, size_t hash, Shapes shapes);

  Workspace& workspace_;
  const Stage& stage_;
  /// The one that was used last comes first.
  std::vector<Entry> entries_;
  /// The hashes of the last keys that lost their execution to a resize, oldest first.
  std::vector<size_t> displaced_;
};

}  // namespace tenon

// Which tensors share memory: reshapes, slices and splits as views of their input, the parts of a
// concatenation as views of its output, and outputs written over an input that is needed no more.
#pragma once

#include <optional>
#include <vector>

#include "compile/schedule.h"
#include "compile/shapes.h"

namespace tenon {

struct SlotStorage {
  /// The slot that this one is a view of, which is itself no view; or `kNone`.
  int root = kNone;
  size_t offset = 0;
  Strides strides{};
  /// For a root, over all its views. Inputs are copied in at time 0, task k runs at time k + 1, and
  /// outputs are copied out after the last.
  Lifetime lifetime;
};

struct StoragePlan {
  std::vector<SlotStorage> slots;
  /// By task: it has nothing to do, as its outputs are views or are empty.
  std::vector<bool> is_idle;
};

/// Whether every task that uses `slot` can do so with these strides.
bool TasksAccept(const Schedule& schedule, const Plan& plan, int slot, const Strides& strides);

/// `bound` has, by slot, the strides of those that lie in the application's memory.
StoragePlan PlanStorage(const Schedule& schedule, const Plan& plan,
                        const std::vector<std::optional<Strides>>& bound);

}  // namespace tenon

// Recipes that are computed at their first load, and then stay in memory. They cost what values in
// memory do, except in a warm start, which need not load them.
#pragma once

#include <atomic>
#include <functional>

#include "graph/constant_recipe.h"

namespace tenon {

/// Threads that meet here may each compute the values, as a fork would have to wait for a lock.
class Memo {
 public:
  Memo() = default;
  Memo(const Memo&) = delete;
  Memo& operator=(const Memo&) = delete;
  ~Memo() { delete values_; }

  Tensor Get(const std::function<Tensor()>& compute);

 private:
  std::atomic<const Tensor*> values_{nullptr};
};

/// Whether it may be a bias, a scale or a norm, which passes and back ends read as they please.
bool IsSmallResult(const TensorInfo& info);

Constant Memoized(const TensorInfo& info, ConstantRecipe recipe);
/// The same for values of any size. They are a part of the loaded model, and no engine's memory.
Constant Kept(const TensorInfo& info, ConstantRecipe recipe);

}  // namespace tenon

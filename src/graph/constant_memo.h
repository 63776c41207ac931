// Recipes that are computed at their first load, and then stay in memory. They cost what values in
// memory do, except in a warm start, which need not load them.
#pragma once

#include <atomic>
#include <memory>

#include "graph/constant_recipe.h"

namespace tenon {

/// Threads that meet here may each compute the value, as a fork would have to wait for a lock.
template <class T>
class Memo {
 public:
  Memo() = default;
  Memo(const Memo&) = delete;
  Memo& operator=(const Memo&) = delete;
  ~Memo() { delete value_; }

  const T& Get(const auto& compute) {
    if (value_ == nullptr) {
      auto value = std::make_unique<const T>(compute());
      if (const T* none = nullptr; value_.compare_exchange_strong(none, value.get())) {
        return *value.release();
      }
    }
    return *value_;
  }

 private:
  std::atomic<const T*> value_{nullptr};
};

/// Whether it may be a bias, a scale or a norm, which passes and back ends read as they please.
bool IsSmallResult(const TensorInfo& info);

/// A large one is a part of the loaded model, and counts toward no engine's memory limit.
Constant Memoized(const Constant& source);

}  // namespace tenon

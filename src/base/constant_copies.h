#pragma once

#include <span>
#include <utility>

#include "tenon/backend/constant.h"

namespace tenon {

struct ConstantCopy {
  Constant original;
  /// The same values, in memory.
  Constant copy;
};

/// Makes the calling thread, and the workers of its loops, read some constants from their copies,
/// for a scope. A back end thus need not know that there are any.
class CopyScope {
 public:
  explicit CopyScope(std::span<const ConstantCopy> copies)
      : outer_(std::exchange(current, copies)) {}
  CopyScope(const CopyScope&) = delete;
  CopyScope& operator=(const CopyScope&) = delete;
  ~CopyScope() { current = outer_; }

  static std::span<const ConstantCopy> Current() { return current; }
  /// Null if the constant has no copy.
  static const Constant* Find(const Constant& constant) {
    for (const auto& [original, copy] : current) {
      if (original.Identity() == constant.Identity()) {
        return &copy;
      }
    }
    return nullptr;
  }

 private:
  static constinit inline thread_local std::span<const ConstantCopy> current{};

  std::span<const ConstantCopy> outer_;
};

}  // namespace tenon

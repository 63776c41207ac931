#pragma once

#include <chrono>
#include <memory>

#include "tenon/export.h"

namespace tenon {

/// A point that some work will reach: a descriptor that becomes readable, as the kernel's sync
/// files and event descriptors do. Copies share the descriptor.
class TENON_API Fence {
 public:
  /// A fence that is signalled already.
  Fence() = default;
  /// Duplicates `descriptor`.
  static Fence FromDescriptor(int descriptor);

  /// -1 for a fence that was signalled from the start.
  int Descriptor() const { return descriptor_ ? *descriptor_ : -1; }
  void Wait() const;
  /// Returns whether the fence was signalled in time.
  bool WaitFor(std::chrono::milliseconds timeout) const;

 private:
  std::shared_ptr<const int> descriptor_;
};

}  // namespace tenon

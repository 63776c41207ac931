#pragma once

#include <cstdint>

namespace tenon::testing {

/// The calls of `operator new` so far, and the bytes that they asked for. The library makes one for
/// each block from any other source too, to hold it.
int64_t AllocationCount();
int64_t AllocatedBytes();
/// The blocks that have not been deleted.
int64_t LiveAllocations();

/// While it lives, the `count` calls of `operator new` that follow the next `spared` ones fail.
class FailingAllocations {
 public:
  FailingAllocations(int64_t spared, int64_t count);
  FailingAllocations(const FailingAllocations&) = delete;
  FailingAllocations& operator=(const FailingAllocations&) = delete;
  ~FailingAllocations();

  bool HasStruck() const { return AllocationCount() > first_; }

 private:
  int64_t first_;
};

}  // namespace tenon::testing

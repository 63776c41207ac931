// Replaces the global allocation functions, for the library too, to count calls and fail them.
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>

#include "support/allocation_count.h"

namespace {

std::atomic<int64_t> calls{0};
std::atomic<int64_t> bytes{0};
std::atomic<int64_t> live{0};
/// The range of calls that fail.
std::atomic<int64_t> first_failing{0};
std::atomic<int64_t> end_of_failing{0};

void* Allocate(size_t size, size_t alignment) noexcept {
  const int64_t call = calls.fetch_add(1, std::memory_order_relaxed);
  bytes.fetch_add(static_cast<int64_t>(size), std::memory_order_relaxed);
  const bool must_fail = call < end_of_failing.load(std::memory_order_relaxed) &&
                         call >= first_failing.load(std::memory_order_relaxed);
  void* memory = nullptr;
  if (must_fail || posix_memalign(&memory, alignment, size) != 0) {
    return nullptr;
  }
  live.fetch_add(1, std::memory_order_relaxed);
  return memory;
}

void Free(void* memory) noexcept {
  live.fetch_sub(memory != nullptr ? 1 : 0, std::memory_order_relaxed);
  std::free(memory);
}

void* OrThrow(void* memory) {
  return memory != nullptr ? memory : throw std::bad_alloc();
}

}  // namespace

int64_t tenon::testing::AllocationCount() {
  return calls;
}

int64_t tenon::testing::AllocatedBytes() {
  return bytes;
}

int64_t tenon::testing::LiveAllocations() {
  return live;
}

tenon::testing::FailingAllocations::FailingAllocations(int64_t spared, int64_t count)
    : first_(calls + spared) {
  first_failing = first_;
  end_of_failing = first_ + count;
}

tenon::testing::FailingAllocations::~FailingAllocations() {
  end_of_failing = 0;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
void* operator new(size_t size) {
  return OrThrow(Allocate(size, alignof(std::max_align_t)));
}
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return Allocate(size, alignof(std::max_align_t));
}
void* operator new(size_t size, std::align_val_t alignment) {
  return OrThrow(Allocate(size, static_cast<size_t>(alignment)));
}
void operator delete(void* memory) noexcept {
  Free(memory);
}
void operator delete(void* memory, size_t /*size*/) noexcept {
  Free(memory);
}
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  Free(memory);
}
void operator delete(void* memory, size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  Free(memory);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

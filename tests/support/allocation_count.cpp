// Replaces the global allocation functions, for the library too, in order to count calls.
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <new>

#include "support/allocation_count.h"

namespace {

std::atomic<int64_t> calls{0};
std::atomic<int64_t> bytes{0};

void* Allocate(size_t size, size_t alignment) noexcept {
  calls.fetch_add(1, std::memory_order_relaxed);
  bytes.fetch_add(static_cast<int64_t>(size), std::memory_order_relaxed);
  void* memory = nullptr;
  return posix_memalign(&memory, alignment, size) == 0 ? memory : nullptr;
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
  std::free(memory);
}
void operator delete(void* memory, size_t /*size*/) noexcept {
  std::free(memory);
}
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}
void operator delete(void* memory, size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

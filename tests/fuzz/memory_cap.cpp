// Makes a large allocation fail as it would on a small machine, and not end the process as the
// sanitizer's does. Tenon must answer with an error.
#include <algorithm>
#include <cstdlib>
#include <new>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __asan_default_options() {
  // The last two are for speed. To study a finding, set them back in ASAN_OPTIONS.
  return "allocator_may_return_null=1:max_allocation_size_mb=32:quarantine_size_mb=32:"
         "detect_stack_use_after_return=0:malloc_context_size=2";
}
extern "C" const char* __ubsan_default_options() {
  return "print_stacktrace=1";
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
void* operator new(size_t size) {
  void* memory = std::malloc(size);
  return memory != nullptr ? memory : throw std::bad_alloc();
}
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  return std::malloc(size);
}
void* operator new(size_t size, std::align_val_t alignment) {
  void* memory = nullptr;
  const size_t least = std::max(static_cast<size_t>(alignment), sizeof(void*));
  return posix_memalign(&memory, least, size) == 0 ? memory : throw std::bad_alloc();
}
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}
void operator delete(void* memory, size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}
void operator delete(void* memory) noexcept {
  std::free(memory);
}
void operator delete(void* memory, size_t /*size*/) noexcept {
  std::free(memory);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

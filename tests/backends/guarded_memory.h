// Memory that gives away a kernel which strays outside its tensor, or reads what it never wrote.
#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>

#include "tenon/memory.h"

namespace tenon::testing {

/// Bytes between two pages that cannot be touched. All of them start as `kPoison`.
class GuardedMemory {
 public:
  /// As floats, these bytes are NaN.
  static constexpr std::byte kPoison{0xFF};
  /// Which guard page the bytes lie against. The slack at the other end is a canary.
  enum class Edge { Start, End };

  GuardedMemory(size_t bytes, Edge edge, size_t alignment = 1);
  GuardedMemory(const GuardedMemory&) = delete;
  GuardedMemory& operator=(const GuardedMemory&) = delete;
  ~GuardedMemory();

  std::byte* Data() const { return data_; }
  size_t Size() const { return bytes_; }
  void MakeReadOnly();
  bool IsSlackIntact() const;

 private:
  size_t bytes_;
  size_t page_;
  /// The pages between the guards.
  size_t usable_bytes_;
  std::byte* usable_;
  std::byte* data_;
};

/// Gives an engine guarded memory for its arenas and packed weights.
class GuardedAllocator final : public Allocator {
 public:
  explicit GuardedAllocator(GuardedMemory::Edge edge) : edge_(edge) {}

  void* Allocate(size_t bytes, size_t alignment) override;
  void Free(void* memory, size_t bytes) noexcept override;
  /// Of the blocks that are in use.
  bool IsSlackIntact();

 private:
  GuardedMemory::Edge edge_;
  std::mutex mutex_;
  std::map<void*, std::unique_ptr<GuardedMemory>> blocks_;
};

}  // namespace tenon::testing

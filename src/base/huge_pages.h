// Fresh memory costs a fault for each page, and that is most of the time that packing takes. A huge
// page takes one fault in place of 512.
#pragma once

#include <cstddef>
#include <memory>

namespace tenon {

inline constexpr size_t kHugePageBytes = size_t{2} << 20;

/// Whether `bytes`, which are fewer than a huge page holds, should have one. From 512 KiB on, that
/// takes a third of the time or less, so a process spends up to 4 MiB on it, for its first blocks.
bool TakeHugePageFor(size_t bytes) noexcept;

/// `posix_memalign`, in huge pages where they pay. Null if there is no memory.
void* AllocateAligned(size_t bytes, size_t alignment) noexcept;

/// Asks for huge pages where whole ones lie within the block. The system may decline.
void AdviseHugePages(void* block, size_t bytes) noexcept;

/// Whether a run could be kept from stopping by the page faults of one pass over so many bytes.
bool IsWorthFaultingIn(size_t bytes);
/// Takes those faults ahead, as counted work. It zeroes some of the bytes.
void FaultIn(std::byte* block, size_t bytes);

/// Hands out blocks side by side, so that those smaller than a huge page can share one. A freed
/// block's pages go back to the system, and its addresses are not used again.
class HugePageHeap {
 public:
  /// Zeros, aligned to 64 bytes, or null if the system refuses. One thread at a time may call it.
  /// `in_all` is roughly what all the blocks will take.
  std::shared_ptr<std::byte> Allocate(size_t bytes, size_t in_all);

 private:
  /// Its blocks keep it mapped.
  std::weak_ptr<std::byte> region_;
  std::byte* next_ = nullptr;
  size_t left_ = 0;
};

}  // namespace tenon

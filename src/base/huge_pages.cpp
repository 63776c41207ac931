#include "base/huge_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "base/arithmetic.h"
#include "base/interruption.h"

namespace tenon {
namespace {

/// The most address space that is taken ahead. Each region leaves up to one huge page partly used.
constexpr size_t kRegionBytes = size_t{64} << 20;

/// Gives `advice` for the whole units that lie within the block.
void AdviseWithin(void* block, size_t bytes, size_t unit, int advice) noexcept {
  if (std::align(unit, unit, block, bytes) != nullptr) {
    madvise(block, bytes / unit * unit, advice);
  }
}

}  // namespace

bool TakeHugePageFor(size_t bytes) noexcept {
  constexpr size_t kLeastBytes = size_t{512} << 10;
  constexpr size_t kMostUnusedBytes = size_t{4} << 20;
  static constinit std::atomic<size_t> unused{0};
  return bytes >= kLeastBytes && (unused += kHugePageBytes - bytes) <= kMostUnusedBytes;
}

void* AllocateAligned(size_t bytes, size_t alignment) noexcept {
  const size_t tail = bytes % kHugePageBytes;
  if (bytes < SIZE_MAX - kHugePageBytes && TakeHugePageFor(tail)) {
    bytes += kHugePageBytes - tail;
  }
  void* memory = nullptr;
  if (posix_memalign(&memory,
                     bytes < kHugePageBytes ? alignment : std::max(alignment, kHugePageBytes),
                     bytes) != 0) {
    return nullptr;
  }
  AdviseHugePages(memory, bytes);
  return memory;
}

void AdviseHugePages(void* block, size_t bytes) noexcept {
  AdviseWithin(block, bytes, kHugePageBytes, MADV_HUGEPAGE);
}

bool IsWorthFaultingIn(size_t bytes) {
  return bytes >= 8 * kHugePageBytes && WatchScope::Current() != nullptr;
}

void FaultIn(std::byte* block, size_t bytes) {
  constexpr size_t kLeastPageBytes = 4096;
  const WorkMeter meter;
  for (size_t offset = 0; offset < bytes; offset += kLeastPageBytes) {
    meter.Count(kLeastPageBytes);
    block[offset] = std::byte{0};
  }
}

std::shared_ptr<std::byte> HugePageHeap::Allocate(size_t bytes, size_t in_all) {
  bytes = CheckedAdd(bytes, 63) / 64 * 64;
  std::shared_ptr<std::byte> region = region_.lock();
  if (region == nullptr || bytes > left_) {
    const size_t wanted = std::max(bytes, 4 * std::min(in_all, kRegionBytes / 4));
    size_t size = CheckedAdd(wanted, 2 * kHugePageBytes - 1) / kHugePageBytes * kHugePageBytes;
    void* start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) {
      return nullptr;
    }
    region.reset(static_cast<std::byte*>(start), [size](std::byte* all) { munmap(all, size); });
    region_ = region;
    AdviseHugePages(start, size);
    left_ = size - kHugePageBytes;
    next_ = static_cast<std::byte*>(std::align(kHugePageBytes, left_, start, size));
  }
  left_ -= bytes;
  return {std::exchange(next_, next_ + bytes), [region, bytes](std::byte* block) mutable {
            AdviseWithin(block, bytes, sysconf(_SC_PAGESIZE), MADV_DONTNEED);
            region.reset();
          }};
}

}  // namespace tenon

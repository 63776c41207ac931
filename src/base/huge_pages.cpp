#include "base/huge_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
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

/// Gives back what follows `end` in its huge page, and keeps the system from filling that again.
void ReleaseRestOfPage(std::byte* end) noexcept {
  const size_t used = reinterpret_cast<uintptr_t>(end) % kHugePageBytes;
  if (used != 0) {
    AdviseWithin(end, kHugePageBytes - used, sysconf(_SC_PAGESIZE), MADV_DONTNEED);
    madvise(end - used, kHugePageBytes, MADV_NOHUGEPAGE);
  }
}

}  // namespace

void* AllocateAligned(size_t bytes, size_t alignment) noexcept {
  const size_t tail = bytes % kHugePageBytes;
  const size_t spare = tail >= kLeastHugePageUse ? kHugePageBytes - tail : 0;
  void* memory = nullptr;
  if (bytes + spare < bytes ||
      posix_memalign(&memory,
                     bytes < kLeastHugePageUse ? alignment : std::max(alignment, kHugePageBytes),
                     bytes + spare) != 0) {
    return nullptr;
  }
  AdviseHugePages(memory, bytes + spare);
  if (spare != 0) {
    std::byte* end = static_cast<std::byte*>(memory) + bytes;
    *static_cast<volatile std::byte*>(end - 1) = std::byte{0};
    ReleaseRestOfPage(end);
  }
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

void HugePageHeap::Shrink() {
  if (const std::shared_ptr<std::byte> region = region_.lock(); region != nullptr) {
    ReleaseRestOfPage(next_);
  }
}

}  // namespace tenon

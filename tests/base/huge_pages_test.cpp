#include "base/huge_pages.h"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "base/arithmetic.h"

namespace tenon {
namespace {

/// The pages in memory from `end` to the end of its huge page.
int64_t ResidentPagesAfter(const std::byte* end) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const auto address = reinterpret_cast<uintptr_t>(end);
  const size_t bytes = RoundUp(address, kHugePageBytes) - RoundUp(address, page);
  std::vector<unsigned char> flags(bytes / page + 1);
  auto* first = const_cast<std::byte*>(end) + (RoundUp(address, page) - address);
  EXPECT_EQ(mincore(first, bytes, flags.data()), 0);
  return std::ranges::count_if(flags, [](unsigned char flag) { return (flag & 1) != 0; });
}

TEST(HugePages, ABlockKeepsNoMorePagesThanItFills) {
  for (const size_t bytes : {kLeastHugePageUse + 1, 2 * kHugePageBytes - 100'000}) {
    auto* block = static_cast<std::byte*>(AllocateAligned(bytes, 64));
    ASSERT_NE(block, nullptr);
    std::fill_n(block, bytes, std::byte{1});
    EXPECT_EQ(ResidentPagesAfter(block + bytes), 0) << bytes;
    std::free(block);
  }
  EXPECT_EQ(AllocateAligned(SIZE_MAX - 100, 64), nullptr);
}

TEST(HugePages, AHeapThatHasShrunkKeepsItsBlocksAndGivesMore) {
  HugePageHeap heap;
  std::vector<std::pair<std::shared_ptr<std::byte>, size_t>> blocks;
  // The last ones overflow the first region.
  for (const size_t bytes : {1000, 300'000, 64, 1'795'968, 4096, 3'000'000, 100}) {
    std::byte* block = blocks.emplace_back(heap.Allocate(bytes, 600'000), bytes).first.get();
    ASSERT_EQ(std::count(block, block + bytes, std::byte{0}), bytes);
    std::fill_n(block, bytes, std::byte{7});
    heap.Shrink();
    EXPECT_EQ(ResidentPagesAfter(block + RoundUp<size_t>(bytes, 64)), 0) << bytes;
  }
  for (const auto& [block, bytes] : blocks) {
    EXPECT_EQ(std::count(block.get(), block.get() + bytes, std::byte{7}), bytes);
  }
}

}  // namespace
}  // namespace tenon

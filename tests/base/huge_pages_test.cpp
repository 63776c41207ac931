#include "base/huge_pages.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <vector>

namespace tenon {
namespace {

TEST(HugePages, AProcessLeavesLittleOfThemUnused) {
  EXPECT_FALSE(TakeHugePageFor(100'000));
  int taken = 0;
  for (int block = 0; block < 100; ++block) {
    taken += TakeHugePageFor(kHugePageBytes / 2) ? 1 : 0;
  }
  EXPECT_LE(taken, 4);
  EXPECT_EQ(AllocateAligned(SIZE_MAX - 100, 64), nullptr);
}

TEST(HugePages, AHeapGivesZerosThatNoOtherBlockShares) {
  HugePageHeap heap;
  std::vector<std::pair<std::shared_ptr<std::byte>, size_t>> blocks;
  // The last ones overflow the first region.
  for (const size_t bytes : {1000, 300'000, 64, 1'795'968, 4096, 3'000'000, 100}) {
    std::byte* block = blocks.emplace_back(heap.Allocate(bytes, 600'000), bytes).first.get();
    ASSERT_EQ(std::count(block, block + bytes, std::byte{0}), bytes);
    std::fill_n(block, bytes, std::byte{7});
  }
  blocks.erase(blocks.begin() + 1);
  for (const auto& [block, bytes] : blocks) {
    EXPECT_EQ(std::count(block.get(), block.get() + bytes, std::byte{7}), bytes);
  }
}

}  // namespace
}  // namespace tenon

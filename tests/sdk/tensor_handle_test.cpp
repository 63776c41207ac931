#include <random>

#include "sdk/arena_layout.h"
#include "sdk/host_memory.h"
#include "support/tensors.h"
#include "tenon/backend/memory_group.h"

namespace tenon::testing {
namespace {

constexpr ErrorCode kInvalid = ErrorCode::InvalidArgument;

static_assert(!std::is_copy_constructible_v<TensorHandle>);
static_assert(std::is_nothrow_move_constructible_v<TensorHandle>);

class Handles : public ::testing::Test {
 protected:
  TensorHandle Make(const Shape& shape) const {
    return host.CreateTensorHandle({DataType::Float32, shape}, false);
  }
  /// Column 1 of a [4, 4] matrix.
  TensorHandle Column(const TensorHandle& parent) const {
    return host.CreateSubTensorHandle(parent, {DataType::Float32, {4}}, {4}, sizeof(float));
  }
  static float* Address(TensorHandle& handle) {
    return static_cast<float*>(ScopedMap(handle).Data());
  }

  HostFactory host;
};

TEST_F(Handles, MisuseIsAnErrorAtEveryPointOfTheirLife) {
  TensorHandle handle = Make({4, 4});
  EXPECT_TRUE(Fails([&] { handle.Map(); }, kInvalid, "has no memory"));
  EXPECT_TRUE(Fails([&] { handle.Free(); }, kInvalid, "has no memory"));
  handle.Allocate();
  MemoryGroup group(host);
  EXPECT_TRUE(Fails([&] { handle.Allocate(); }, kInvalid, "memory of its own"));
  EXPECT_TRUE(Fails([&] { handle.Manage(group); }, kInvalid, "memory of its own"));
  EXPECT_TRUE(Fails([&] { handle.Unimport(); }, kInvalid, "memory of its own"));
  EXPECT_TRUE(Fails([&] { handle.Unmap(); }, kInvalid, "not mapped"));
  handle.Map(false);
  EXPECT_TRUE(Fails([&] { handle.Free(); }, kInvalid, "still mapped"));
  handle.Unmap();
  handle.Free();
  EXPECT_EQ(host.HeldBytes(), 0U);

  const TensorHandle moved = std::move(handle);
  EXPECT_EQ(moved.Target(), "host");
  // NOLINTNEXTLINE(bugprone-use-after-move): that is the misuse under test
  EXPECT_TRUE(Fails([&] { handle.Allocate(); }, kInvalid, "moved from"));
}

TEST_F(Handles, ASubTensorFollowsItsParentAndKeepsItsMemory) {
  auto parent = std::make_unique<TensorHandle>(Make({4, 4}));
  TensorHandle column = Column(*parent);
  EXPECT_TRUE(column.IsSubTensor());
  EXPECT_EQ(column.Parent(), parent.get());
  EXPECT_TRUE(Fails([&] { column.Allocate(); }, kInvalid, "sub-tensor"));

  std::array<float, 16> outside{};
  parent->Import(Memory::FromPointer(outside.data(), sizeof(outside)));
  EXPECT_EQ(Address(column), &outside[1]);
  parent->Unimport();
  EXPECT_FALSE(column.HasMemory());

  parent->Allocate();
  Address(*parent)[5] = 7;
  parent.reset();
  EXPECT_EQ(column.Parent(), nullptr);
  EXPECT_EQ(Address(column)[4], 7);
}

TEST_F(Handles, ASubTensorMustFitItsParent) {
  const TensorHandle parent = Make({3, 4});
  EXPECT_TRUE(Fails([&] { Column(parent); }, kInvalid, "does not fit"));
}

TEST_F(Handles, AreInUseWhileASubTensorOrAMappingLives) {
  TensorHandle handle = Make({4, 4});
  handle.Allocate();
  {
    const TensorHandle column = Column(handle);
    EXPECT_TRUE(handle.IsInUse());
  }
  {
    const ScopedMap map(handle);
    EXPECT_TRUE(handle.IsInUse());
  }
  EXPECT_FALSE(handle.IsInUse());
  handle.Free();
  EXPECT_EQ(host.HeldBytes(), 0U);
}

TEST_F(Handles, ImportOnlyMemoryThatIsLargeEnoughAlignedAndOfAKnownKind) {
  std::array<float, 5> outside{};
  const Memory memory = Memory::FromPointer(outside.data(), sizeof(outside));
  TensorHandle handle = Make({4});
  EXPECT_TRUE(handle.CanBeImported(memory.From(4)));
  EXPECT_TRUE(Fails([&] { handle.Import(memory.From(8)); }, kInvalid, "too small"));
  EXPECT_TRUE(Fails([&] { handle.Import(memory.From(2)); }, kInvalid, "not aligned"));
  EXPECT_FALSE(handle.CanBeImported(Memory::FromDevice(MemorySource::GlBuffer, 1, 64)));
  EXPECT_FALSE(handle.HasMemory());
}

TEST_F(Handles, ShareAnArenaWhenTheirLifetimesDoNotMeet) {
  MemoryGroup group(host);
  std::array handles = {Make({16}), Make({16}), Make({16})};
  for (int index = 0; index < 3; ++index) {
    handles[index].Manage(group, {index, index + 1});
  }
  EXPECT_TRUE(Fails([&] { handles[0].Map(); }, kInvalid, "has no memory"));
  EXPECT_TRUE(Fails([&] { handles[0].Allocate(); }, kInvalid, "managed"));
  group.Allocate();
  EXPECT_EQ(host.HeldBytes(), 128U);
  EXPECT_TRUE(handles[0].Overlaps(handles[2]));
  EXPECT_FALSE(handles[0].Overlaps(handles[1]));

  MemoryGroup sibling = group.CreateSibling();
  TensorHandle large = Make({1000});
  large.Manage(sibling);
  const uint64_t generation = group.Generation();
  sibling.Allocate();
  EXPECT_NE(group.Generation(), generation);
  EXPECT_TRUE(large.Overlaps(handles[1]));
  group.Free();
  EXPECT_FALSE(large.HasMemory());
  EXPECT_EQ(host.HeldBytes(), 0U);
}

/// One request starts at each time, and a quarter of them live for up to `longest`.
void ExpectNoOverlapNearTheBound(uint32_t seed, int count, int longest) {
  std::mt19937 random(seed);
  std::vector<ArenaRequest> requests;
  for (int time = 0; time < count; ++time) {
    const int life = static_cast<int>(random() % 4 == 0 ? 2 + random() % (longest - 1) : 1);
    requests.push_back({64 * (1 + random() % 100), {time, time + life}});
  }
  const ArenaLayout layout = LayOutArena(requests);
  for (size_t a = 0; a < requests.size(); ++a) {
    ASSERT_LE(layout.offsets[a] + requests[a].bytes, layout.bytes);
    for (size_t b = a + 1;
         b < requests.size() && requests[b].lifetime.first <= requests[a].lifetime.last; ++b) {
      ASSERT_TRUE(layout.offsets[a] + requests[a].bytes <= layout.offsets[b] ||
                  layout.offsets[b] + requests[b].bytes <= layout.offsets[a]);
    }
  }
  EXPECT_LE(layout.bytes, ArenaLowerBound(requests) * 11 / 10) << "seed " << seed;
}

TEST(ArenaLayout, NeverOverlapsLiveTensorsAndStaysNearTheBound) {
  for (uint32_t seed = 1; seed <= 40; ++seed) {
    ExpectNoOverlapNearTheBound(seed, 80, 6);
  }
}

TEST(ArenaLayout, DoesSoWithHundredsLiveAtOnce) {
  ExpectNoOverlapNearTheBound(1, 5000, 4000);
}

}  // namespace
}  // namespace tenon::testing

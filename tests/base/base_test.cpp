#include <filesystem>
#include <fstream>

#include "base/made_up_machine.h"
#include "base/strided_copy.h"
#include "base/usable_cores.h"
#include "support/tensors.h"

namespace tenon::testing {
namespace {

TEST(Shape, RefusesWhatItCannotHold) {
  EXPECT_TRUE(Fails([] { Shape{2, -2}.Rank(); }, ErrorCode::InvalidArgument, "negative"));
  EXPECT_TRUE(Fails([] { Shape::OfRank(9); }, ErrorCode::Unsupported, "more than 8"));
  EXPECT_TRUE(Fails([] { Shape{2, -1}.ElementCount(); }, ErrorCode::InvalidArgument, "[2, ?]"));
  EXPECT_TRUE(Fails([] { Shape{0, 1LL << 40, 1LL << 40}.ElementCount(); },
                    ErrorCode::InvalidArgument, "too many"));
}

TEST(Shape, DensityIgnoresAxesOfOneElement) {
  EXPECT_TRUE(IsDense({1, 2, 3}, {99, 3, 1}));
  EXPECT_FALSE(IsDense({2, 2, 3}, {99, 3, 1}));
}

TEST(TensorView, IsReadOnlyAsItsOwnType) {
  const Tensor tensor = MakeTensor<float>({1}, {1});
  EXPECT_TRUE(Fails([&] { tensor.As<int32_t>(); }, ErrorCode::InvalidArgument, "float32"));
}

TEST(CopyStrided, TransposesReversesAndBroadcasts) {
  const std::vector<int16_t> source = {1, 2, 3, 4, 5, 6};
  const auto copy = [&](const Shape& shape, int first, const Strides& strides) {
    std::vector<int16_t> target(shape.ElementCount());
    CopyStrided(shape, 2, &source[first], strides, target.data(), DenseStrides(shape));
    return target;
  };
  EXPECT_EQ(copy({3, 2}, 0, {1, 3}), (std::vector<int16_t>{1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(copy({2, 3}, 2, {3, -1}), (std::vector<int16_t>{3, 2, 1, 6, 5, 4}));
  EXPECT_EQ(copy({2, 2, 2}, 0, {0, 3, 1}), (std::vector<int16_t>{1, 2, 4, 5, 1, 2, 4, 5}));
  EXPECT_EQ(copy({}, 4, {}), (std::vector<int16_t>{5}));
}

using Cgroups = MadeUpMachine;

TEST_F(Cgroups, TheTightestAncestorLimitsVersion2) {
  Write("proc/self/cgroup", "0::/pod/app\n");
  Write("sys/fs/cgroup/pod/app/cpu.max", "max 100000\n");
  EXPECT_EQ(CgroupCoreLimit(root), std::nullopt);
  Write("sys/fs/cgroup/cpu.max", "800000 100000\n");
  Write("sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  EXPECT_EQ(CgroupCoreLimit(root), 3);
}

TEST_F(Cgroups, AContainerSeesItsVersion1LimitAtTheRoot) {
  Write("proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/abc\n");
  Write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  Write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(CgroupCoreLimit(root), std::nullopt);
  Write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(CgroupCoreLimit(root), 1);
}

}  // namespace
}  // namespace tenon::testing

#include "base/core_speeds.h"

#include <algorithm>
#include <numeric>

#include "base/made_up_machine.h"
#include "support/tensors.h"

namespace tenon::testing {
namespace {

using Cores = MadeUpMachine;

CoreSpeeds OfAll(const std::vector<int>& speeds) {
  std::vector<int> cores(speeds.size());
  std::iota(cores.begin(), cores.end(), 0);
  return {speeds, cores, static_cast<int>(cores.size())};
}

/// When a loop of equal tasks ends, with a thread on each core, in the time of a task at speed 1.
double TimeOfLoop(const std::vector<int>& speeds, int64_t tasks) {
  const CoreSpeeds cores = OfAll(speeds);
  std::vector<double> free_at(speeds.size());
  double end = 0;
  while (tasks > 0) {
    const auto core = static_cast<int>(std::ranges::min_element(free_at) - free_at.begin());
    if (tasks <= cores.TasksToLeave(core)) {
      free_at[core] = 1e9;
    } else {
      end = std::max(end, free_at[core] += 1.0 / speeds[core]);
      --tasks;
    }
  }
  return end;
}

TEST_F(Cores, HaveTheSpeedsThatTheKernelGives) {
  EXPECT_EQ(ReadCoreSpeeds(root, 3), std::vector<int>());
  Write("sys/devices/system/cpu/cpu0/cpu_capacity", "414\n");
  Write("sys/devices/system/cpu/cpu2/cpu_capacity", "1024\n");
  EXPECT_EQ(ReadCoreSpeeds(root, 3), (std::vector{414, 0, 1024}));
  Write("sys/devices/cpu_atom/cpus", "1-2,4,6-9\n");
  EXPECT_EQ(ReadCoreSpeeds(root, 7), (std::vector{2, 1, 1, 2, 1, 2, 1}));
}

TEST_F(Cores, AreUnevenOnlyIfThoseInUseClearlyDiffer) {
  EXPECT_TRUE(OfAll({414, 1024}).AreUneven());
  EXPECT_FALSE(OfAll({1000, 1024}).AreUneven());
  EXPECT_FALSE(OfAll({0, 414, 1024}).AreUneven());
  EXPECT_FALSE(CoreSpeeds({414, 1024, 1024}, std::vector{1, 2}, 2).AreUneven());
  EXPECT_FALSE(CoreSpeeds({414, 1024}, std::vector{0, 1, 2}, 3).AreUneven());
}

TEST_F(Cores, ThatAreLittleNeverDelayALoopAndShortenALongOne) {
  for (const int little : {150, 300, 414, 600}) {
    const std::vector<int> big(4, 1024);
    std::vector<int> all(4, little);
    all.insert(all.end(), big.begin(), big.end());
    for (int64_t tasks = 1; tasks <= 64; ++tasks) {
      EXPECT_LE(TimeOfLoop(all, tasks), TimeOfLoop(big, tasks)) << little << " " << tasks;
    }
    EXPECT_LT(TimeOfLoop(all, 32), TimeOfLoop(big, 32));
  }
}

TEST_F(Cores, TakeSpeedsFromAListOfPositiveNumbers) {
  EXPECT_EQ(ParseCoreSpeeds("1,1024"), (std::vector{1, 1024}));
  for (const char* list : {"big", "1,,2", "0", "-3", "1.5", "99999999999"}) {
    EXPECT_TRUE(
        Fails([&] { ParseCoreSpeeds(list); }, ErrorCode::InvalidArgument, "TENON_CORE_SPEEDS is"));
  }
}

}  // namespace
}  // namespace tenon::testing

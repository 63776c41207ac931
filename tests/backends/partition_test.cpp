#include "cpu/partition.h"

#include <gtest/gtest.h>

#include <array>
#include <numeric>
#include <random>
#include <vector>

namespace tenon::cpu {
namespace {

/// The busiest thread's elements over the mean, where each thread takes a run of the tasks.
double Unevenness(const Partition& partition, int threads) {
  std::vector<double> work(threads);
  const int64_t tasks = partition.Tasks();
  for (int64_t thread = 0, index = 0; thread < threads; ++thread) {
    for (int64_t left = tasks / threads + (thread < tasks % threads ? 1 : 0); left > 0; --left) {
      const Partition::Task task = partition.At(index++);
      work[thread] += static_cast<double>((task.end_row - task.first_row) *
                                          (task.end_column - task.first_column));
    }
  }
  return *std::ranges::max_element(work) * threads / std::accumulate(work.begin(), work.end(), 0.0);
}

TEST(Partition, CoversEachElementOnceWithinTheLimits) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a test must repeat
  const auto up_to = [&](int64_t most) { return 1 + static_cast<int64_t>(random() % most); };
  for (int trial = 0; trial < 500; ++trial) {
    const int64_t count = up_to(3);
    const WorkAxis rows{up_to(90), up_to(8), 8 + up_to(60), 3, trial % 2 == 0};
    const WorkAxis columns{up_to(70), up_to(16), 16 + up_to(90), 5};
    const Partition partition = PartitionWork(count, rows, columns, up_to(20));
    std::vector<int> visits(count * rows.size * columns.size);
    for (int64_t index = 0; index < partition.Tasks(); ++index) {
      const Partition::Task task = partition.At(index);
      ASSERT_GT(task.end_row, task.first_row);
      ASSERT_GT(task.end_column, task.first_column);
      ASSERT_LE(task.end_row - task.first_row, std::min(rows.longest, partition.rows.Longest()));
      ASSERT_LE(task.end_column - task.first_column,
                std::min(columns.longest, partition.columns.Longest()));
      ASSERT_EQ(task.first_column % columns.unit, 0);
      for (int64_t row = task.first_row; row < task.end_row; ++row) {
        for (int64_t column = task.first_column; column < task.end_column; ++column) {
          ++visits[(task.item * rows.size + row) * columns.size + column];
        }
      }
    }
    ASSERT_EQ(std::ranges::count(visits, 1), std::ssize(visits)) << "trial " << trial;
  }
}

TEST(Partition, GivesManyThreadsEvenSharesOfUsualProducts) {
  constexpr auto kProducts = std::to_array<std::array<int64_t, 2>>({{12544, 32},
                                                                    {3136, 24},
                                                                    {784, 192},
                                                                    {196, 64},
                                                                    {196, 576},
                                                                    {49, 160},
                                                                    {49, 2048},
                                                                    {197, 768},
                                                                    {128, 384},
                                                                    {16, 1536},
                                                                    {1, 4096}});
  for (const auto [rows, columns] : kProducts) {
    for (const int threads : {2, 3, 4, 8, 16}) {
      const Partition partition = PartitionWork(
          1, {rows, 8, 320, 12, true}, {.size = columns, .unit = 32, .overhead = 12}, threads);
      EXPECT_LE(Unevenness(partition, threads), 1.15)
          << rows << " x " << columns << " on " << threads;
    }
  }
}

TEST(Partition, CutsBothAxesOfASquareForManyThreads) {
  const WorkAxis side{.size = 256, .unit = 8, .overhead = 12};
  const Partition partition = PartitionWork(1, side, side, 16);
  EXPECT_EQ(partition.rows.parts, 4);
  EXPECT_EQ(partition.columns.parts, 4);
}

}  // namespace
}  // namespace tenon::cpu

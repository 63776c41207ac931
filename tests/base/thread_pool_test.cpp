#include "tenon/thread_pool.h"

#include <sched.h>

#include <atomic>
#include <fstream>
#include <latch>
#include <thread>

#include "backends/harness.h"
#include "support/forking.h"
#include "support/tensors.h"

namespace tenon::testing {
namespace {

void PinToOneCore() {
  cpu_set_t mask;
  CPU_ZERO(&mask);
  CPU_SET(sched_getcpu(), &mask);
  sched_setaffinity(0, sizeof(mask), &mask);
}

int CountOwnCores() {
  cpu_set_t mask;
  sched_getaffinity(0, sizeof(mask), &mask);
  return CPU_COUNT(&mask);
}

/// Runs `action(thread)` once on each of the pool's threads. It hangs if one does not take part.
void OnEveryThread(ThreadPool& pool, const std::function<void(int)>& action) {
  std::latch all_here(pool.Size());
  pool.ParallelFor(pool.Size(), [&](int64_t /*index*/, int thread) {
    all_here.arrive_and_wait();
    action(thread);
  });
}

TEST(ThreadPool, RunsEachIndexOnceForCallersThatShareIt) {
  ThreadPool pool({.threads = 3});
  const auto use = [&] {
    for (int count = 0; count < 200; ++count) {
      std::vector<int> visits(count);
      pool.ParallelFor(count, [&](int64_t index, int thread) { visits[index] += thread < 3; });
      ASSERT_EQ(visits, std::vector<int>(count, 1));
    }
  };
  const std::jthread other(use);
  use();
}

TEST(ThreadPool, LeavesTheLastTasksToTheBigCore) {
  cpu_set_t mask;
  sched_getaffinity(0, sizeof(mask), &mask);
  if (!CPU_ISSET(0, &mask) || !CPU_ISSET(1, &mask)) {
    GTEST_SKIP() << "it needs cores 0 and 1";
  }
  const ScopedVariable speeds("TENON_CORE_SPEEDS", "4,1");
  ThreadPool pool({.cores = {0, 1}});
  EXPECT_EQ(pool.Shares(), 8);
  // The worker helps with a long loop, in which it moves to the little core.
  std::atomic<bool> has_moved = false;
  pool.ParallelFor(20, [&](int64_t /*index*/, int thread) {
    if (thread == 1) {
      CPU_ZERO(&mask);
      CPU_SET(1, &mask);
      sched_setaffinity(0, sizeof(mask), &mask);
      has_moved = true;
      has_moved.notify_one();
    }
    has_moved.wait(false);
  });
  for (int loop = 0; loop < 20; ++loop) {
    std::vector<int> threads(4, -1);
    pool.ParallelFor(4, [&](int64_t index, int thread) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      threads[index] = thread;
    });
    ASSERT_EQ(threads, std::vector<int>(4, 0));
  }
}

TEST(ThreadPool, PassesOnAWorkersErrorAndWorksAfterwards) {
  ThreadPool pool({.threads = 2});
  const auto fail_on_worker = [](int thread) {
    if (thread == 1) {
      throw Error(ErrorCode::InvalidArgument, "from a worker");
    }
  };
  EXPECT_TRUE(Fails([&] { OnEveryThread(pool, fail_on_worker); }, ErrorCode::InvalidArgument,
                    "from a worker"));
  std::atomic<int> calls = 0;
  OnEveryThread(pool, [&](int /*thread*/) { ++calls; });
  EXPECT_EQ(calls, 2);
}

TEST(ThreadPool, SizesItselfFromTheAffinityMask) {
  int size = 0;
  std::thread([&] {
    PinToOneCore();
    size = ThreadPool().Size();
  }).join();
  EXPECT_EQ(size, 1);
}

TEST(ThreadPool, GivesItsWorkersMoreThanAPinnedCallersCore) {
  const int cores = CountOwnCores();
  if (cores < 2) {
    GTEST_SKIP() << "the process has one core";
  }
  ThreadPool pool({.threads = 2});
  std::array<int, 2> counts{};
  std::thread([&] {
    PinToOneCore();
    OnEveryThread(pool, [&](int thread) { counts[thread] = CountOwnCores(); });
  }).join();
  EXPECT_EQ(counts, (std::array{1, cores}));
}

TEST(ThreadPool, KeepsItsWorkersOnTheGivenCores) {
  const int core = sched_getcpu();
  ThreadPool pool({.threads = 2, .cores = {core}});
  cpu_set_t mask;
  OnEveryThread(pool, [&](int thread) {
    if (thread == 1) {
      sched_getaffinity(0, sizeof(mask), &mask);
    }
  });
  EXPECT_EQ(CPU_COUNT(&mask), 1);
  EXPECT_TRUE(CPU_ISSET(core, &mask));
  EXPECT_TRUE(Fails([] { const ThreadPool bad({.cores = {100000}}); }, ErrorCode::InvalidArgument,
                    "no core 100000"));
}

TEST(ThreadPool, SleepsWhenIdleAndWakesForWork) {
  ThreadPool pool({.threads = 2});
  pid_t worker = 0;
  OnEveryThread(pool, [&](int thread) {
    if (thread == 1) {
      worker = gettid();
    }
  });
  std::string state;
  for (int attempt = 0; attempt < 5000 && state != "S"; ++attempt) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    std::ifstream("/proc/self/task/" + std::to_string(worker) + "/stat") >> state >> state >> state;
  }
  EXPECT_EQ(state, "S");
  std::atomic<int> calls = 0;
  OnEveryThread(pool, [&](int /*thread*/) { ++calls; });
  EXPECT_EQ(calls, 2);
}

TEST(ThreadPool, HasWorkersAgainInAForkedChild) {
  if (!kCanFork) {
    GTEST_SKIP() << "not under the thread sanitizer";
  }
  auto pool = std::make_unique<ThreadPool>(ThreadPoolOptions{.threads = 2});
  OnEveryThread(*pool, [](int /*thread*/) {});
  EXPECT_TRUE(HoldsInChild([&] {
    std::atomic<int> calls = 0;
    OnEveryThread(*pool, [&](int /*thread*/) { ++calls; });
    pool.reset();
    return calls == 2;
  }));
}

}  // namespace
}  // namespace tenon::testing

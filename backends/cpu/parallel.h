// Spreading work over the pool. Every task computes in the floating-point mode of its caller.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/float_mode.h"
#include "base/interruption.h"
#include "tenon/thread_pool.h"

namespace tenon::cpu {

/// The threads to plan for, given a rough count of the cycles that one would take. Handing work
/// over and moving its data between caches costs some microseconds, which each share must repay.
inline int ThreadsFor(const ThreadPool& pool, double cycles) {
  constexpr double kLeastShare = 5'000;
  return static_cast<int>(std::clamp<double>(cycles / kLeastShare, 1, pool.Size()));
}

/// How many tasks those threads should have at least.
inline int SharesFor(const ThreadPool& pool, int threads) {
  return threads == 1 || threads < pool.Size() ? threads : pool.Shares();
}

/// Counting less work than this would slow small layers, so whoever repeats such work counts it.
inline constexpr int64_t kBriefCycles = 8192;

/// Calls `work(index, thread)` for each index, with `thread` below `threads`, from `ThreadsFor`. A
/// call that can take a millisecond must count its work, so that a run can stop in it.
template <class Task>
void RunTasks(ThreadPool& pool, int threads, int64_t count, const Task& work) {
  const auto task = [&](int64_t index, int thread) {
    if (index > 0) {
      CountWork(kBriefCycles);
    }
    work(index, thread);
  };
  if (threads == 1 || count == 1) {
    for (int64_t index = 0; index < count; ++index) {
      task(index, 0);
    }
    return;
  }
  const FloatMode mode = FloatMode::Current();
  // Work for only some of the pool is brief, and each of them takes an even run of the tasks.
  const bool takes_all = threads == pool.Size();
  pool.ParallelFor(takes_all ? count : threads, [&](int64_t share, int thread) {
    const ScopedFloatMode as_caller(mode);
    const int64_t end = takes_all ? share + 1 : count * (share + 1) / threads;
    for (int64_t index = takes_all ? share : count * share / threads; index < end; ++index) {
      task(index, takes_all ? thread : static_cast<int>(share));
    }
  });
}

/// Covers [0, count) with calls of `task(begin, end, thread)`, on `threads` from `ThreadsFor`.
template <class Task>
void RunThreadRanges(ThreadPool& pool, int threads, int64_t count, double cycles_each,
                     const Task& task) {
  // A few ranges for each thread let a quick one help a slow one.
  const int64_t ranges = std::min<int64_t>(count, threads == 1 ? 1 : 4 * threads);
  RunTasks(pool, threads, ranges, [&](int64_t index, int thread) {
    ForEachPiece(count * index / ranges, count * (index + 1) / ranges, cycles_each,
                 [&](int64_t begin, int64_t end) { task(begin, end, thread); });
  });
}

/// The same with `task(begin, end)`, for work that needs no scratch. Brief work is not counted.
template <class Task>
void RunRanges(ThreadPool& pool, int64_t count, double cycles_each, const Task& task) {
  const double cycles = cycles_each * static_cast<double>(count);
  if (cycles < kBriefCycles) {
    return RunTasks(pool, 1, std::min<int64_t>(count, 1), [&](int64_t, int) { task(0, count); });
  }
  RunThreadRanges(pool, ThreadsFor(pool, cycles), count, cycles_each,
                  [&](int64_t begin, int64_t end, int /*thread*/) { task(begin, end); });
}

}  // namespace tenon::cpu

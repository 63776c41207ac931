// Spreading work over the pool. Every task computes in the floating-point mode of its caller.
#pragma once

#include <algorithm>
#include <cstdint>

#include "cpu/float_mode.h"
#include "tenon/thread_pool.h"

namespace tenon::cpu {

/// The threads to plan for, given a rough count of the cycles that one would take. Handing work
/// over and moving its data between caches costs some microseconds.
inline int ThreadsFor(const ThreadPool& pool, double cycles) {
  constexpr double kLeastShared = 30'000;
  return cycles < kLeastShared ? 1 : pool.Size();
}

/// How many tasks those threads should have at least.
inline int SharesFor(const ThreadPool& pool, int threads) {
  return threads == 1 ? 1 : pool.Shares();
}

/// Calls `task(index, thread)` for each index, with `thread` below `threads`, from `ThreadsFor`.
template <class Task>
void RunTasks(ThreadPool& pool, int threads, int64_t count, const Task& task) {
  if (threads == 1 || count == 1) {
    for (int64_t index = 0; index < count; ++index) {
      task(index, 0);
    }
    return;
  }
  const FloatMode mode = FloatMode::Current();
  pool.ParallelFor(count, [&](int64_t index, int thread) {
    const ScopedFloatMode as_caller(mode);
    task(index, thread);
  });
}

/// Covers [0, count) with calls of `task(begin, end)`.
template <class Task>
void RunRanges(ThreadPool& pool, int64_t count, double cycles_each, const Task& task) {
  const int threads = ThreadsFor(pool, cycles_each * static_cast<double>(count));
  // A few ranges for each thread let a quick one help a slow one.
  const int64_t ranges = std::min<int64_t>(count, threads == 1 ? 1 : 4 * threads);
  RunTasks(pool, threads, ranges, [&](int64_t index, int /*thread*/) {
    task(count * index / ranges, count * (index + 1) / ranges);
  });
}

}  // namespace tenon::cpu

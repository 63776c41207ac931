#pragma once

#include "cpu/parallel.h"

namespace tenon::cpu {

/// As `RunRanges`, for work that has scratch for each of `threads`, from `ThreadsFor`. It calls
/// `task(begin, end, thread)`.
template <class Task>
void RunThreadRanges(ThreadPool& pool, int threads, int64_t count, double cycles_each,
                     const Task& task) {
  const int64_t ranges = std::min<int64_t>(count, threads == 1 ? 1 : 4 * threads);
  RunTasks(pool, threads, ranges, [&](int64_t index, int thread) {
    ForEachPiece(count * index / ranges, count * (index + 1) / ranges, cycles_each,
                 [&](int64_t begin, int64_t end) { task(begin, end, thread); });
  });
}

}  // namespace tenon::cpu

#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "tenon/export.h"

namespace tenon {

struct ThreadPoolOptions {
  /// Threads that work on a run, the caller's included. 0 takes one for each of `cores`, or else as
  /// many as the affinity mask and the cgroup's CPU quota allow.
  int threads = 0;
  /// The cores for the pool's threads and for asynchronous runs. A caller's thread is not moved.
  /// Empty takes the caller's cores if there is one for each thread, and otherwise the process's.
  std::vector<int> cores{};
};

/// The threads that kernels run on. Engines may share one. Its threads start on first use, sleep
/// when idle, and start anew in a forked child. An engine works in a child too, whatever other
/// threads were doing with it.
class TENON_API ThreadPool {
 public:
  explicit ThreadPool(const ThreadPoolOptions& options = {});
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  int Size() const;
  /// How many equal tasks keep every thread busy: `Size()`, or a few times as many where the cores
  /// differ in speed.
  int Shares() const;
  /// Empty unless the pool is pinned.
  const std::vector<int>& Cores() const;

  /// Calls `task(index, thread)` for each index in [0, count), without allocating. `thread` is in
  /// [0, Size()), and no two calls of one loop with the same `thread` overlap.
  ///
  /// Each thread starts on its own consecutive share of the indices, and then helps the others. A
  /// thread on a slow core leaves the last tasks to quicker ones. If the pool is working for
  /// someone else, the caller runs every task itself. An exception from a task is rethrown once the
  /// loop has stopped.
  template <class Task>
  void ParallelFor(int64_t count, const Task& task) {
    Run(count, &task, [](const void* erased, int64_t index, int thread) {
      (*static_cast<const Task*>(erased))(index, thread);
    });
  }

 private:
  class Implementation;
  using Call = void (*)(const void* task, int64_t index, int thread);

  void Run(int64_t count, const void* task, Call call);

  std::unique_ptr<Implementation> implementation_;
};

}  // namespace tenon

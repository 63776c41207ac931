#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "tenon/thread_pool.h"

namespace tenon {

/// Where an engine's asynchronous runs wait, and the threads that carry them out.
class RunQueue {
 public:
  /// Neither function may throw.
  struct Job {
    const void* owner = nullptr;
    int priority = 0;
    /// Whether the job is cancelled or late, so that running it only reports that. Called under the
    /// queue's lock.
    std::function<bool()> is_stopped;
    std::function<void()> run;
  };

  /// With 0 `runs`, as many run at once as there are cores for, when each takes all of `pool`.
  RunQueue(int runs, int capacity, const ThreadPool& pool);
  RunQueue(const RunQueue&) = delete;
  RunQueue& operator=(const RunQueue&) = delete;
  /// May be called from a job, which can hold the engine's last reference.
  ~RunQueue();

  /// Stopped jobs start first and take no room; then higher priorities, and equal ones in order.
  /// Throws `Busy` if the queue is full.
  void Push(Job job);
  /// Takes `owner`'s job out, if it has not started, and returns its `run`.
  std::function<void()> Withdraw(const void* owner);

 private:
  struct Shared;

  bool HasThreads() const;

  int runs_;
  int capacity_;
  const ThreadPool& pool_;
  /// Those of the thread that made the queue.
  int allowed_cores_;
  /// A child leaves `shared_` alone, so this is the only lock that a fork must respect.
  std::mutex start_mutex_;
  /// Made for the first job. Its threads keep it alive.
  std::shared_ptr<Shared> shared_;
};

}  // namespace tenon

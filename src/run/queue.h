#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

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

  /// The threads keep to `cores`. If that is empty, they get `CoresForThreads(least_cores)`.
  RunQueue(int threads, int capacity, std::vector<int> cores, int least_cores);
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

  int threads_;
  int capacity_;
  std::vector<int> cores_;
  int least_cores_;
  /// A child leaves `shared_` alone, so this is the only lock that a fork must respect.
  std::mutex start_mutex_;
  /// Made for the first job. Its threads keep it alive.
  std::shared_ptr<Shared> shared_;
};

}  // namespace tenon

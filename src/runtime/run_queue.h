#pragma once

#include <functional>
#include <memory>
#include <mutex>

namespace tenon {

/// Where an engine's asynchronous runs wait, and the threads that carry them out.
class RunQueue {
 public:
  RunQueue(int threads, int capacity) : threads_(threads), capacity_(capacity) {}
  RunQueue(const RunQueue&) = delete;
  RunQueue& operator=(const RunQueue&) = delete;
  /// May be called from a job, which can hold the engine's last reference.
  ~RunQueue();

  /// Higher priorities start first, and equal ones in order. Throws `Busy` if the queue is full.
  /// `job` must not throw.
  void Push(int priority, std::function<void()> job);

 private:
  struct Shared;

  int threads_;
  int capacity_;
  std::mutex start_mutex_;
  /// Made for the first job. Its threads keep it alive.
  std::shared_ptr<Shared> shared_;
};

}  // namespace tenon

#include "runtime/run_queue.h"

#include <condition_variable>
#include <map>
#include <system_error>
#include <thread>
#include <vector>

#include "base/check.h"
#include "base/fork.h"

namespace tenon {

struct RunQueue::Shared {
  void Serve() {
    std::unique_lock lock(mutex);
    while (true) {
      ++idle;
      changed.wait(lock, [&] { return stopping || !jobs.empty(); });
      --idle;
      if (jobs.empty()) {
        return;
      }
      std::function<void()> job = std::move(jobs.extract(jobs.begin()).mapped());
      lock.unlock();
      job();
      job = nullptr;  // What it holds may include the queue's owner.
      lock.lock();
    }
  }

  /// In a forked child the threads are gone, though their references keep this object alive.
  const uint64_t generation = ProcessGeneration();
  std::mutex mutex;
  std::condition_variable changed;
  std::multimap<int, std::function<void()>, std::greater<>> jobs;
  std::vector<std::thread> threads;
  int idle = 0;
  bool stopping = false;
};

RunQueue::~RunQueue() {
  if (shared_ == nullptr || shared_->generation != ProcessGeneration()) {
    return;
  }
  {
    const std::lock_guard lock(shared_->mutex);
    shared_->stopping = true;
  }
  shared_->changed.notify_all();
  for (std::thread& thread : shared_->threads) {
    thread.get_id() == std::this_thread::get_id() ? thread.detach() : thread.join();
  }
}

void RunQueue::Push(int priority, std::function<void()> job) {
  const std::lock_guard start_lock(start_mutex_);
  if (shared_ == nullptr || shared_->generation != ProcessGeneration()) {
    shared_ = std::make_shared<Shared>();
  }
  const std::lock_guard lock(shared_->mutex);
  if (std::ssize(shared_->jobs) >= capacity_) {
    Fail(ErrorCode::Busy, "{} runs are waiting already: try again later, or raise queue_capacity",
         capacity_);
  }
  if (shared_->idle <= std::ssize(shared_->jobs) && std::ssize(shared_->threads) < threads_) {
    try {
      shared_->threads.emplace_back([shared = shared_] { shared->Serve(); });
    } catch (const std::system_error& error) {
      if (shared_->threads.empty()) {
        Fail(ErrorCode::OutOfMemory, "cannot start a thread for the run: {}", error.what());
      }
    }
  }
  shared_->jobs.emplace(priority, std::move(job));
  shared_->changed.notify_one();
}

}  // namespace tenon

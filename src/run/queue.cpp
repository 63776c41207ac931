#include "run/queue.h"

#include <algorithm>
#include <condition_variable>
#include <list>
#include <system_error>
#include <thread>
#include <utility>

#include "base/check.h"
#include "base/fork.h"
#include "base/usable_cores.h"

namespace tenon {

struct RunQueue::Shared {
  std::function<void()> Take(std::list<Job>::iterator job) {
    std::function<void()> run = std::move(job->run);
    jobs.erase(job);
    return run;
  }

  void Serve() {
    std::unique_lock lock(mutex);
    while (true) {
      ++idle;
      changed.wait(lock, [&] { return stopping || !jobs.empty(); });
      --idle;
      if (jobs.empty()) {
        return;
      }
      const auto stopped = std::ranges::find_if(jobs, [](Job& job) { return job.is_stopped(); });
      std::function<void()> run = Take(
          stopped != jobs.end() ? stopped : std::ranges::max_element(jobs, {}, &Job::priority));
      lock.unlock();
      run();
      run = nullptr;  // What it holds may include the queue's owner.
      lock.lock();
    }
  }

  /// In a forked child the threads are gone, though their references keep this object alive.
  const uint64_t generation = ProcessGeneration();
  std::mutex mutex;
  std::condition_variable changed;
  /// In order of arrival.
  std::list<Job> jobs;
  std::vector<std::thread> threads;
  int most_threads = 0;
  int least_cores = 0;
  int idle = 0;
  bool stopping = false;
};

RunQueue::RunQueue(int runs, int capacity, const ThreadPool& pool)
    : runs_(runs), capacity_(capacity), pool_(pool), allowed_cores_(AllowedCores()) {}

bool RunQueue::HasThreads() const {
  return shared_ != nullptr && shared_->generation == ProcessGeneration();
}

RunQueue::~RunQueue() {
  if (!HasThreads()) {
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

void RunQueue::Push(Job job) {
  const ForkSafeGuard start_lock(start_mutex_);
  if (!HasThreads()) {
    const int cores = pool_.Cores().empty() ? UsableCores(allowed_cores_)
                                            : static_cast<int>(pool_.Cores().size());
    shared_ = std::make_shared<Shared>();
    shared_->most_threads = runs_ > 0 ? runs_ : std::max(1, cores / pool_.Size());
    shared_->least_cores = std::max({cores, shared_->most_threads, pool_.Size()});
  }
  const std::lock_guard lock(shared_->mutex);
  std::list<Job>& jobs = shared_->jobs;
  if (std::ranges::count_if(jobs, [](Job& other) { return !other.is_stopped(); }) >= capacity_) {
    Fail(ErrorCode::Busy, "{} runs are waiting already: try again later, or raise queue_capacity",
         capacity_);
  }
  if (shared_->idle <= std::ssize(jobs) && std::ssize(shared_->threads) < shared_->most_threads) {
    const std::vector<int> cores =
        pool_.Cores().empty() ? CoresForThreads(shared_->least_cores) : pool_.Cores();
    try {
      KeepToCores(shared_->threads.emplace_back([shared = shared_] { shared->Serve(); }), cores);
    } catch (const std::system_error& error) {
      if (shared_->threads.empty()) {
        Fail(ErrorCode::OutOfMemory, "cannot start a thread for the run: {}", error.what());
      }
    }
  }
  jobs.push_back(std::move(job));
  shared_->changed.notify_one();
}

std::function<void()> RunQueue::Withdraw(const void* owner) {
  const ForkSafeGuard start_lock(start_mutex_);
  if (!HasThreads()) {
    return {};
  }
  const std::lock_guard lock(shared_->mutex);
  const auto job = std::ranges::find(shared_->jobs, owner, &Job::owner);
  return job != shared_->jobs.end() ? shared_->Take(job) : nullptr;
}

}  // namespace tenon

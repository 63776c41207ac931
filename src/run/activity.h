#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "base/check.h"
#include "base/fork.h"

namespace tenon {

/// Whether a context is running, so that a second use is an error and not a race.
class Activity {
 public:
  /// Work on the calling thread.
  class Scope {
   public:
    explicit Scope(Activity& activity) : activity_(activity) { activity.Begin(); }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { activity_.End(); }

   private:
    Activity& activity_;
  };

  void RequireIdle() const {
    if (!IsIdle()) {
      FailBusy();
    }
  }

  /// Whether a run began before the fork that made this process, and so may never end. What it was
  /// changing is half changed.
  bool IsOrphaned() const {
    const uint64_t generation = begun_in_.load(std::memory_order_relaxed);
    return generation != 0 && generation != ProcessGeneration();
  }

  void Begin() {
    uint64_t idle = 0;
    if (!begun_in_.compare_exchange_strong(idle, ProcessGeneration(), std::memory_order_acquire)) {
      FailBusy();
    }
  }

  /// Ends a run on the thread that began it.
  void End() { begun_in_.store(0, std::memory_order_release); }

  /// Ends a run on another thread. The context may be gone as soon as this returns.
  void EndAndNotify() {
    const ForkSafeGuard lock(mutex_);
    End();
    ended_.notify_all();
  }

  void WaitUntilIdle() {
    std::unique_lock lock(mutex_);
    ended_.wait(lock, [&] { return IsIdle(); });
  }

 private:
  bool IsIdle() const { return begun_in_.load(std::memory_order_acquire) == 0; }

  [[noreturn]] void FailBusy() const {
    Throw(ErrorCode::Busy,
          IsOrphaned() ? "the context was running when this process was forked: create another"
                       : "the context is running: wait for it, or give each thread its own");
  }

  /// The process generation in which the present run began, or 0.
  std::atomic<uint64_t> begun_in_{0};
  std::mutex mutex_;
  std::condition_variable ended_;
};

}  // namespace tenon

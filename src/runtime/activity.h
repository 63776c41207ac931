#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "base/check.h"

namespace tenon {

/// Whether a context is running, so that a second use is an error and not a race.
class Activity {
 public:
  void RequireIdle() const {
    if (busy_.load(std::memory_order_acquire)) {
      FailBusy();
    }
  }

  void Begin() {
    if (busy_.exchange(true, std::memory_order_acquire)) {
      FailBusy();
    }
  }

  /// Ends a run on the thread that began it.
  void End() { busy_.store(false, std::memory_order_release); }

  /// Ends a run on another thread. The context may be gone as soon as this returns.
  void EndAndNotify() {
    const std::lock_guard lock(mutex_);
    End();
    ended_.notify_all();
  }

  void WaitUntilIdle() {
    std::unique_lock lock(mutex_);
    ended_.wait(lock, [&] { return !busy_.load(std::memory_order_acquire); });
  }

 private:
  [[noreturn]] static void FailBusy() {
    Fail(ErrorCode::Busy, "the context is running: wait for it, or give each thread its own");
  }

  std::atomic<bool> busy_{false};
  std::mutex mutex_;
  std::condition_variable ended_;
};

}  // namespace tenon

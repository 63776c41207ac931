// A forked child has only the thread that forked, and finds all that the others were changing as
// they left it. So a change is either short, and a fork waits for its end, or else it is under a
// lock that the child takes over, and leaves nothing half done that the child will read.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace tenon {

/// Positive, and different in a forked child, where none of the parent's other threads exist.
uint64_t ProcessGeneration();

/// Makes a fork on another thread wait for the end of a scope. That must be short, and call nothing
/// of the application's, as the thread that forks may hold the application's locks. Put one before
/// a static variable that is made on first use. Scopes may nest.
class ForkDelay {
 public:
  ForkDelay();
  ForkDelay(const ForkDelay&) = delete;
  ForkDelay& operator=(const ForkDelay&) = delete;
  ~ForkDelay();
};

/// Holds a mutex for a short scope, so that no child finds it locked or its data half changed.
class ForkSafeGuard {
 public:
  explicit ForkSafeGuard(std::mutex& mutex) : guard_(mutex) {}

 private:
  ForkDelay delay_;
  std::lock_guard<std::mutex> guard_;
};

/// A lock that is free in a forked child, whoever held it.
class ProcessLock {
 public:
  // NOLINTBEGIN(readability-identifier-naming): the standard library's guards call these
  bool try_lock() {
    const uint64_t generation = ProcessGeneration();
    return taken_in_.exchange(generation, std::memory_order_acquire) != generation;
  }
  void lock() {
    for (int attempts = 0; !try_lock(); ++attempts) {
      BackOff(attempts);
    }
  }
  void unlock() { taken_in_.store(0, std::memory_order_release); }
  // NOLINTEND(readability-identifier-naming)

  bool IsHeld() const { return taken_in_ == ProcessGeneration(); }
  /// Waits a little after so many attempts have failed: under a millisecond.
  static void BackOff(int attempts);

 private:
  /// The holder's process generation, or 0.
  std::atomic<uint64_t> taken_in_{0};
};

}  // namespace tenon

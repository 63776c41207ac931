#pragma once

#include <unistd.h>

#include <atomic>

namespace armnn::detail {

/// A mutex that is free in a forked child, whose parent's other threads will never unlock it.
class ProcessMutex {
 public:
  void lock() {
    const pid_t process = getpid();
    pid_t holder = 0;
    while ((holder = holder_.exchange(process)) == process) {
      holder_.wait(process);
    }
    was_abandoned_ = holder != 0;
  }
  void unlock() {
    holder_ = 0;
    holder_.notify_one();
  }

  /// For the holder: whether it took the mutex from a thread that was not forked.
  bool WasAbandoned() const { return was_abandoned_; }

 private:
  std::atomic<pid_t> holder_{0};
  bool was_abandoned_ = false;
};

}  // namespace armnn::detail

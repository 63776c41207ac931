#pragma once

#include <atomic>
#include <thread>

#include "base/fork.h"
#include "base/interruption.h"

namespace tenon {

/// Lets one thread at a time do long work, such as packing, that the others would only repeat. A
/// run can be stopped while it waits for its turn, and a forked child does not wait for its parent.
class Turns {
 public:
  /// Turns may nest: the work can call the application, and that the engine.
  class Turn {
   public:
    explicit Turn(Turns& turns)
        : turns_(turns),
          is_outermost_(!turns.lock_.IsHeld() || turns.holder_ != std::this_thread::get_id()) {
      for (int attempts = 0; is_outermost_ && !turns.lock_.try_lock(); ++attempts) {
        CheckForStop();
        ProcessLock::BackOff(attempts);
      }
      turns.holder_ = std::this_thread::get_id();
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn() {
      if (is_outermost_) {
        turns_.holder_ = std::thread::id();
        turns_.lock_.unlock();
      }
    }

   private:
    Turns& turns_;
    bool is_outermost_;
  };

 private:
  ProcessLock lock_;
  std::atomic<std::thread::id> holder_;
};

}  // namespace tenon

#pragma once

#include <atomic>
#include <thread>

#include "base/interruption.h"
#include "tenon/backend/queue.h"
#include "tenon/context.h"

namespace tenon {

/// Decides when a context's next piece of work may start. One queue at most has unfinished work, as
/// the runtime waits for it before it turns to another or to the host. So back ends can share and
/// reuse memory with no other synchronization, and a network on one device waits once.
class RunControl final : public Watch {
 public:
  /// Call on the thread that runs. `options` must stay valid until the run ends.
  void Begin(const RunOptions& options) {
    options_ = &options;
    runner_ = std::this_thread::get_id();
    is_watched_ = options.deadline || options.should_cancel;
    awaiting_inputs_ = options.wait_for.Descriptor() >= 0;
    ThrowIfStopped();
  }

  /// Call before giving work to `queue`, or with null before the host touches a tensor. Throws if
  /// the run was cancelled or is late.
  void Enter(Queue* queue) {
    if (queue != active_ || awaiting_inputs_ || is_watched_ ||
        cancelled_.load(std::memory_order_relaxed)) [[unlikely]] {
      Switch(queue);
    }
  }

  /// Waits for the work under way.
  void Settle();
  bool IsSettled() const { return active_ == nullptr; }
  /// Starts the work under way, and returns a fence for it.
  Fence Submit();

  /// The only members that other threads may call.
  void ThrowIfStopped() override;
  void Cancel() { cancelled_ = true; }
  bool IsCancelled() const { return cancelled_; }
  void ForgetCancellation() { cancelled_.store(false, std::memory_order_relaxed); }

 private:
  void Switch(Queue* queue);
  /// Only the thread that runs asks, and the others learn the answer as a cancellation.
  void AskApplication();

  const RunOptions* options_ = nullptr;
  std::thread::id runner_;
  Queue* active_ = nullptr;
  bool is_watched_ = false;
  bool awaiting_inputs_ = false;
  std::atomic<bool> cancelled_{false};
};

}  // namespace tenon

#include "run/run_control.h"

#include <utility>

#include "base/check.h"

namespace tenon {
namespace {

/// How soon a run that waits for its inputs notices a cancellation or its deadline.
constexpr std::chrono::milliseconds kFencePatience{2};

}  // namespace

void RunControl::AskApplication() {
  try {
    if (options_->should_cancel()) {
      Cancel();
    }
  } catch (...) {
    Cancel();
    throw;
  }
}

void RunControl::ThrowIfStopped() {
  if (!cancelled_ && options_->should_cancel && std::this_thread::get_id() == runner_) {
    AskApplication();
  }
  if (cancelled_) {
    Fail(ErrorCode::Cancelled, "the run was cancelled");
  }
  if (options_->deadline && std::chrono::steady_clock::now() > *options_->deadline) {
    Fail(ErrorCode::DeadlineExceeded, "the run did not end by its deadline");
  }
}

void RunControl::Switch(Queue* queue) {
  if (queue != active_) {
    Settle();
  }
  ThrowIfStopped();
  active_ = queue;
  if (std::exchange(awaiting_inputs_, false) &&
      (queue == nullptr || !queue->WaitForFence(options_->wait_for))) {
    while (!options_->wait_for.WaitFor(kFencePatience)) {
      ThrowIfStopped();
    }
  }
}

void RunControl::Settle() {
  if (Queue* queue = std::exchange(active_, nullptr)) {
    queue->Flush();
    queue->Wait();
  }
}

Fence RunControl::Submit() {
  if (active_ == nullptr) {
    return {};
  }
  active_->Flush();
  return active_->CreateFence();
}

}  // namespace tenon

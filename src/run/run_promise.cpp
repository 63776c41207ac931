#include "run/run_promise.h"

#include <pthread.h>

#include <mutex>
#include <utility>

#include "base/fork.h"
#include "tenon/error.h"

namespace tenon {
namespace {

struct Promises {
  /// Made ahead, so that a child allocates nothing inside `fork`.
  const std::exception_ptr forked = std::make_exception_ptr(
      Error(ErrorCode::Cancelled, "the run was started before this process was forked"));
  std::list<RunPromise::Entry> all;
};

std::mutex mutex;
/// Made for the first promise, and never destroyed, as runs may still end while the process does.
Promises* promises = nullptr;

void KeepOnce(RunPromise::Entry& entry, std::exception_ptr failure) {
  if (!std::exchange(entry.is_kept, true)) {
    failure ? entry.promise.set_exception(std::move(failure)) : entry.promise.set_value();
  }
}

void FailAll() {
  if (promises != nullptr) {
    for (RunPromise::Entry& entry : promises->all) {
      KeepOnce(entry, promises->forked);
    }
  }
}

[[maybe_unused]] const int kRegistered = pthread_atfork(nullptr, nullptr, FailAll);

}  // namespace

RunPromise::RunPromise() {
  const ForkSafeGuard lock(mutex);
  if (promises == nullptr) {
    promises = new Promises;
  }
  entry_ = promises->all.emplace(promises->all.end());
}

RunPromise::~RunPromise() {
  const ForkSafeGuard lock(mutex);
  promises->all.erase(entry_);
}

void RunPromise::Keep(std::exception_ptr failure) {
  const ForkDelay no_fork;
  KeepOnce(*entry_, std::move(failure));
}

}  // namespace tenon

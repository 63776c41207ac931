#pragma once

#include <exception>
#include <future>
#include <list>

namespace tenon {

/// The promise of an asynchronous run. In a forked child, where the run does not go on, its future
/// fails with `Cancelled`.
class RunPromise {
 public:
  struct Entry {
    std::promise<void> promise;
    bool is_kept = false;
  };

  RunPromise();
  RunPromise(const RunPromise&) = delete;
  RunPromise& operator=(const RunPromise&) = delete;
  ~RunPromise();

  std::future<void> GetFuture() { return entry_->promise.get_future(); }
  /// Null is success. Only the first call counts.
  void Keep(std::exception_ptr failure);

 private:
  /// In the list of all the process's promises.
  std::list<Entry>::iterator entry_;
};

}  // namespace tenon

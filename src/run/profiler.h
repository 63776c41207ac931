#pragma once

#include <chrono>
#include <cstdint>
#include <utility>
#include <vector>

#include "tenon/backend/queue.h"
#include "tenon/context.h"

namespace tenon {

/// Collects a context's events. A device's are timed by marks in its queue, and so cost no wait.
class Profiler {
 public:
  /// Times the scope's life as one event. With a null profiler it does nothing.
  class Scope {
   public:
    /// `describe` returns the event, and is called only when profiling. `queue` is null for work on
    /// the host.
    template <class Describe>
    Scope(Profiler* profiler, Queue* queue, const Describe& describe)
        : profiler_(profiler),
          index_(profiler != nullptr ? profiler->Open(describe(), queue) : 0) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      if (profiler_ != nullptr) {
        profiler_->Close(index_);
      }
    }

   private:
    Profiler* profiler_;
    size_t index_;
  };

  explicit Profiler(EngineCache& cache) : host_(cache) {}

  /// Reads the marks. Every scope must have ended, and every queue have been waited for.
  std::vector<ProfileEvent> Take();

 private:
  struct Pending {
    ProfileEvent event;
    Queue* queue = nullptr;
    uint64_t start = 0;
    uint64_t end = 0;
  };

  size_t Open(ProfileEvent event, Queue* queue);
  void Close(size_t index) noexcept;

  /// A plain queue's marks are the host's clock.
  Queue host_;
  std::chrono::steady_clock::time_point origin_ = std::chrono::steady_clock::now();
  std::vector<Pending> pending_;
};

}  // namespace tenon

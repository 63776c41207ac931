// Stopping a run in the middle of its work. Whatever can take long counts its work as it goes.
// After a fraction of a millisecond's worth, the thread asks the run's `Watch`, which throws to
// stop it. So only a subtraction is paid on the way, and a thread that works for no run is never
// stopped.
//
// Work is counted in rough processor cycles, which may be wrong by a factor of ten.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

namespace tenon {

/// Knows whether a run should go on.
class Watch {
 public:
  /// Every thread that works for the run calls this.
  virtual void ThrowIfStopped() = 0;

 protected:
  ~Watch() = default;
};

/// Makes the calling thread answer to a watch, or with null to none, for a scope.
class WatchScope {
 public:
  explicit WatchScope(Watch* watch)
      : outer_(std::exchange(current, {watch, kCyclesBetweenChecks})) {}
  WatchScope(const WatchScope&) = delete;
  WatchScope& operator=(const WatchScope&) = delete;
  ~WatchScope() { current = outer_; }

  static Watch* Current() { return current.watch; }

 private:
  friend class WorkMeter;
  friend void CheckForStop();

  struct State {
    Watch* watch;
    int64_t cycles_before_check;
  };

  static constexpr int64_t kCyclesBetweenChecks = int64_t{1} << 18;
  static constinit inline thread_local State current{nullptr, kCyclesBetweenChecks};

  State outer_;
};

/// Asks the calling thread's watch now.
[[gnu::cold]] void CheckForStop();

/// Counts the work of the thread that made it. A tight loop keeps one, to look the thread up once.
class WorkMeter {
 public:
  void Count(int64_t cycles) const {
    *cycles_before_check_ -= cycles;
    if (*cycles_before_check_ < 0) [[unlikely]] {
      CheckForStop();
    }
  }

 private:
  int64_t* cycles_before_check_ = &WatchScope::current.cycles_before_check;
};

inline void CountWork(int64_t cycles) {
  WorkMeter().Count(cycles);
}

/// The most work to do without counting: a few milliseconds where it meets fresh memory.
inline constexpr double kPieceCycles = 1 << 21;

/// Covers [begin, end) with calls of `work(begin, end)` of at most `piece_cycles` each, unless one
/// index takes more, and counts them.
template <class Work>
void ForEachPiece(int64_t begin, int64_t end, double cycles_each, const Work& work,
                  double piece_cycles = kPieceCycles) {
  const double cycles = cycles_each * static_cast<double>(end - begin);
  const int64_t step = cycles <= piece_cycles
                           ? end - begin
                           : std::max<int64_t>(1, static_cast<int64_t>(piece_cycles / cycles_each));
  for (; begin < end; begin += step) {
    CountWork(static_cast<int64_t>(std::min(cycles, piece_cycles)));
    work(begin, std::min(end, begin + step));
  }
}

/// The same order, with each comparison counted, so that a long sort can be stopped.
template <class Less>
auto CountingComparisons(Less less) {
  return [less, meter = WorkMeter()](const auto& a, const auto& b) {
    meter.Count(8);
    return less(a, b);
  };
}

}  // namespace tenon

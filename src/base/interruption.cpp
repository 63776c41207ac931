#include "base/interruption.h"

namespace tenon {

void CheckForStop() {
  WatchScope::current.cycles_before_check = WatchScope::kCyclesBetweenChecks;
  if (Watch* watch = WatchScope::Current()) {
    // The watch may call the application, whose own work is not the run's.
    const WatchScope unwatched(nullptr);
    watch->ThrowIfStopped();
  }
}

}  // namespace tenon

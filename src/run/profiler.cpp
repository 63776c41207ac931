#include "run/profiler.h"

namespace tenon {
namespace {

using Clock = std::chrono::steady_clock;

uint64_t Mark(Queue* queue) {
  return queue != nullptr ? queue->RecordTimestamp() : Clock::now().time_since_epoch().count();
}

Clock::time_point Read(Queue* queue, uint64_t mark) {
  return queue != nullptr ? queue->ReadTimestamp(mark) : Clock::time_point(Clock::duration(mark));
}

}  // namespace

size_t Profiler::Open(ProfileEvent event, Queue* queue) {
  Pending& pending = pending_.emplace_back(Pending{std::move(event), queue});
  pending.start = Mark(queue);
  return pending_.size() - 1;
}

void Profiler::Close(size_t index) noexcept {
  Pending& pending = pending_[index];
  try {
    pending.end = Mark(pending.queue);
  } catch (...) {
    // The device has failed, which the run reports. The event is kept with no length.
    pending.queue = nullptr;
    pending.start = pending.end = Mark(nullptr);
  }
}

std::vector<ProfileEvent> Profiler::Take() {
  std::vector<ProfileEvent> events;
  for (Pending& pending : std::exchange(pending_, {})) {
    const Clock::time_point start = Read(pending.queue, pending.start);
    pending.event.start = start - origin_;
    pending.event.duration = Read(pending.queue, pending.end) - start;
    events.push_back(std::move(pending.event));
  }
  return events;
}

}  // namespace tenon

#include "run/profiler.h"

namespace tenon {

size_t Profiler::Open(ProfileEvent event, Queue* queue) {
  Pending& pending =
      pending_.emplace_back(Pending{std::move(event), queue != nullptr ? queue : &host_});
  pending.start = pending.queue->RecordTimestamp();
  return pending_.size() - 1;
}

void Profiler::Close(size_t index) noexcept {
  Pending& pending = pending_[index];
  try {
    pending.end = pending.queue->RecordTimestamp();
  } catch (...) {
    // The device has failed, which the run reports. The event is kept with no length.
    pending.queue = &host_;
    pending.start = pending.end = host_.RecordTimestamp();
  }
}

std::vector<ProfileEvent> Profiler::Take() {
  std::vector<ProfileEvent> events;
  for (Pending& pending : std::exchange(pending_, {})) {
    const auto start = pending.queue->ReadTimestamp(pending.start);
    pending.event.start = start - origin_;
    pending.event.duration = pending.queue->ReadTimestamp(pending.end) - start;
    events.push_back(std::move(pending.event));
  }
  return events;
}

}  // namespace tenon

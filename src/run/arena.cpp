#include "run/arena.h"

#include <algorithm>
#include <numeric>

namespace tenon {
namespace {

/// Enough that a tensor which grows a little in each run seldom has all of them laid out again.
size_t RoomToGrow(size_t bytes) {
  constexpr size_t kSmallBytes = 64 << 10;
  return std::max(std::min(bytes, kSmallBytes), bytes / 8);
}

}  // namespace

ArenaTensors::ArenaTensors(std::span<const Arena> arenas) {
  for (const Arena& arena : arenas) {
    groups_.push_back({arena.factory, arena.owner.CreateSibling(), std::nullopt});
  }
}

void ArenaTensors::Add(TensorHandle& handle, Lifetime lifetime) {
  members_.push_back({&handle, lifetime, handle.ByteSize()});
  NoteResized(handle);
}

void ArenaTensors::NoteResized(const TensorHandle& handle) {
  is_laid_out_ = is_laid_out_ && handle.HasMemory();
  live_bytes_.clear();
}

void ArenaTensors::LayOut() {
  if (is_laid_out_) {
    return;
  }
  for (Group& entry : groups_) {
    entry.group.Clear();
    entry.generation.reset();
  }
  for (const auto& [handle, lifetime, first_bytes] : members_) {
    const size_t bytes = handle->ByteSize();
    handle->Manage(std::ranges::find(groups_, &handle->Factory(), &Group::factory)->group, lifetime,
                   leaves_room_ && bytes != first_bytes ? RoomToGrow(bytes) : 0);
  }
  is_laid_out_ = true;
}

bool ArenaTensors::Allocate() {
  LayOut();
  bool moved = false;
  for (auto& [factory, group, generation] : groups_) {
    if (generation != group.Generation()) {
      group.Allocate();
      generation = group.Generation();
      moved = true;
    }
  }
  return moved;
}

ContextMemory ArenaTensors::GetMemoryUsage() {
  LayOut();
  ContextMemory usage;
  for (Group& entry : groups_) {
    usage.arena_bytes += entry.group.RequiredBytes();
    usage.arena_lower_bound += entry.group.LowerBound();
  }
  return usage;
}

size_t ArenaTensors::LiveBytes(int time) {
  if (live_bytes_.empty()) {
    for (const Member& member : members_) {
      live_bytes_.resize(std::max<size_t>(live_bytes_.size(), member.lifetime.last + 2));
      live_bytes_[member.lifetime.first] += member.handle->ByteSize();
      live_bytes_[member.lifetime.last + 1] -= member.handle->ByteSize();
    }
    std::partial_sum(live_bytes_.begin(), live_bytes_.end(), live_bytes_.begin());
  }
  return time < std::ssize(live_bytes_) ? live_bytes_[time] : 0;
}

}  // namespace tenon

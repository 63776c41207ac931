#include "tenon/backend/memory_group.h"

#include <algorithm>
#include <utility>

#include "sdk/handle_state.h"

namespace tenon {

MemoryGroup::MemoryGroup(const TensorHandleFactory& factory)
    : MemoryGroup(std::make_unique<State>(State{factory, std::make_shared<Block>()})) {}

MemoryGroup::MemoryGroup(std::unique_ptr<State> state) : state_(std::move(state)) {}
MemoryGroup::MemoryGroup(MemoryGroup&& other) noexcept = default;
MemoryGroup& MemoryGroup::operator=(MemoryGroup&& other) noexcept = default;
MemoryGroup::~MemoryGroup() = default;

MemoryGroup MemoryGroup::CreateSibling() const {
  return MemoryGroup(std::make_unique<State>(State{state_->factory, state_->arena}));
}

size_t MemoryGroup::RequiredBytes() {
  if (!state_->layout) {
    state_->layout = LayOutArena(state_->requests);
  }
  return state_->layout->bytes;
}

size_t MemoryGroup::LowerBound() const {
  return ArenaLowerBound(state_->requests);
}

void MemoryGroup::Allocate() {
  const size_t bytes = std::max<size_t>(RequiredBytes(), 1);
  Block& arena = *state_->arena;
  if (!state_->members.empty() && arena.bytes < bytes) {
    Free();  // First, so that the old and the new arena are never held together.
    arena.buffer = state_->factory.AllocateBuffer(bytes);
    arena.bytes = bytes;
  }
  if (!std::exchange(state_->members_placed, true)) {
    for (size_t index = 0; index < state_->members.size(); ++index) {
      if (const auto member = state_->members[index].lock()) {
        member->offset_in_arena = state_->layout->offsets[index];
      }
    }
  }
}

void MemoryGroup::Clear() {
  state_->arena->RequireUnmapped();
  for (const auto& weak : state_->members) {
    if (const auto member = weak.lock()) {
      member->backing = TensorHandle::State::Backing::None;
      member->offset_in_arena.reset();
      member->arena.reset();
    }
  }
  state_->members.clear();
  state_->requests.clear();
  state_->layout.reset();
  state_->members_placed = false;
}

void MemoryGroup::Free() {
  Block& arena = *state_->arena;
  arena.RequireUnmapped();
  arena.buffer.reset();
  arena.bytes = 0;
  ++arena.generation;
}

size_t MemoryGroup::HeldBytes() const {
  return state_->arena->bytes;
}

uint64_t MemoryGroup::Generation() const {
  return state_->arena->generation;
}

}  // namespace tenon

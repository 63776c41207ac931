#include "run/tensor_set.h"

#include <algorithm>
#include <numeric>

#include "base/check.h"
#include "base/interruption.h"
#include "sdk/handle_state.h"

namespace tenon {

TensorSet::TensorSet(Workspace& workspace, const Schedule& schedule, const Plan& plan,
                     const std::vector<Boundary>& boundaries)
    : workspace_(workspace),
      schedule_(schedule),
      plan_(plan),
      handles_(schedule.slots.size()),
      side_(schedule.slots.size()) {
  std::vector<std::optional<Strides>> bound(schedule.slots.size());
  for (const Boundary& boundary : boundaries) {
    if (boundary.obstacle == nullptr) {
      bound[boundary.slot] = workspace.wires[boundary.wire].GetStrides();
    }
  }
  storage_ = PlanStorage(schedule, plan, bound);
  for (const Workspace::Arena& arena : workspace.arenas) {
    groups_.push_back({arena.owner.CreateSibling(), std::nullopt});
  }
  const int count = static_cast<int>(schedule.slots.size());
  for (int slot = 0; slot < count; ++slot) {
    CountWork(kCyclesToPlanLayer);
    for (int side = 0; RootOf(slot) == slot && side < (bound[slot] ? 2 : 1); ++side) {
      handles_[slot][side] = CreateRoot(slot, bound[slot].has_value());
    }
  }
  for (int slot = 0; slot < count; ++slot) {
    const SlotStorage& view = storage_.slots[slot];
    for (int side = 0; view.root != kNone && side < 2 && handles_[view.root][side]; ++side) {
      handles_[slot][side] = schedule.slots[slot].factory->CreateSubTensorHandle(
          *handles_[view.root][side], plan.InfoOf(*schedule.slots[slot].value), view.strides,
          view.offset);
    }
  }
}

TensorHandle TensorSet::CreateRoot(int index, bool is_bound) {
  const Slot& slot = schedule_.slots[index];
  const TensorHandleFactory& factory = *slot.factory;
  const TensorInfo& info = plan_.InfoOf(*slot.value);
  const SlotStorage& storage = storage_.slots[index];
  if (slot.kind == Slot::Kind::Constant) {
    return workspace_.engine->weights.Share(*slot.value->GetConstant(), factory, slot.padded);
  }
  if (slot.kind == Slot::Kind::Planned) {
    return MakeResident(factory, *plan_.ValuesOf(*slot.value), slot.padded);
  }
  if (is_bound || slot.kind == Slot::Kind::Imported) {
    return {factory, info, storage.strides, SpannedBytes(info, storage.strides)};
  }
  TensorHandle handle = factory.CreateTensorHandle(info, slot.padded);
  if (handle.Info() != info || (!slot.padded && !handle.IsDense())) {
    Fail(ErrorCode::BackendFailure, "'{}' made a handle that is not the dense {} it was asked for",
         factory.GetId(), info);
  }
  handle.Manage(GroupFor(factory), storage.lifetime);
  return handle;
}

MemoryGroup& TensorSet::GroupFor(const TensorHandleFactory& factory) {
  const auto arena = std::ranges::find(workspace_.arenas, &factory, &Workspace::Arena::factory);
  return groups_[arena - workspace_.arenas.begin()].group;
}

TensorHandle& TensorSet::AddScratch(const TensorHandleFactory& factory, size_t bytes, int task) {
  TensorHandle& handle = scratch_.emplace_back(
      factory.CreateTensorHandle({DataType::UInt8, {static_cast<int64_t>(bytes)}}, false));
  handle.Manage(GroupFor(factory), {task + 1, task + 1});
  return handle;
}

bool TensorSet::Rebind(int slot, const Memory& memory) {
  TensorHandle& current = Handle(slot);
  if (!current.HasMemory()) {
    current.Import(memory);
    return false;
  }
  handles_[slot][side_[slot] ^ 1U]->Import(memory);
  current.Unimport();
  side_[slot] ^= 1U;
  return true;
}

bool TensorSet::Allocate() {
  bool moved = false;
  for (auto& [group, generation] : groups_) {
    if (generation != group.Generation()) {
      group.Allocate();
      generation = group.Generation();
      moved = true;
    }
  }
  for (int index = 0; moved && index < std::ssize(schedule_.slots); ++index) {
    if (const Slot& slot = schedule_.slots[index]; slot.kind == Slot::Kind::Imported) {
      Handle(index).Import(Handle(slot.source).Export(slot.memory_source));
    }
  }
  return moved;
}

ContextMemory TensorSet::GetMemoryUsage() {
  ContextMemory usage;
  for (Group& entry : groups_) {
    usage.arena_bytes += entry.group.RequiredBytes();
    usage.arena_lower_bound += entry.group.LowerBound();
  }
  return usage;
}

size_t TensorSet::LiveBytes(int task) {
  if (live_bytes_.empty()) {
    live_bytes_.resize(schedule_.tasks.size() + 3);
    for (int slot = 0; slot < std::ssize(schedule_.slots); ++slot) {
      const Slot::Kind kind = schedule_.slots[slot].kind;
      const bool is_bound = handles_[slot][1].has_value();
      if ((kind == Slot::Kind::Written || kind == Slot::Kind::Input) && RootOf(slot) == slot &&
          !is_bound) {
        const Lifetime& lifetime = storage_.slots[slot].lifetime;
        live_bytes_[lifetime.first] += Handle(slot).ByteSize();
        live_bytes_[lifetime.last + 1] -= Handle(slot).ByteSize();
      }
    }
    std::partial_sum(live_bytes_.begin(), live_bytes_.end(), live_bytes_.begin());
  }
  return live_bytes_[task + 1];
}

}  // namespace tenon

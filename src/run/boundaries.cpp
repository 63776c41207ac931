#include "run/boundaries.h"

#include "base/check.h"
#include "compile/aliasing.h"
#include "sdk/handle_state.h"

namespace tenon {
namespace {

template <class Visit>
void ForEachBoundary(const CompiledStage& stage, const Visit& visit) {
  const Schedule& schedule = stage.schedule;
  for (const int slot : schedule.input_slots) {
    visit(Boundary{slot, stage.stage.input_wires[schedule.slots[slot].source], false});
  }
  for (size_t output = 0; output < schedule.output_slots.size(); ++output) {
    visit(Boundary{schedule.output_slots[output], stage.stage.output_wires[output], true});
  }
}

const char* MemoryObstacle(const Slot& slot, const Wire& wire) {
  // The context's own buffers are host memory that is aligned for every back end.
  return ImportObstacle(*slot.factory, wire.IsBound() ? wire.GetMemory() : Memory(),
                        slot.value->Info().type);
}

const char* SlotObstacle(const Slot& slot, bool is_output, bool is_taken) {
  if (is_output && slot.kind != Slot::Kind::Written) {
    return "it is an input or a constant, which no layer writes";
  }
  if (is_taken) {
    return "it is the same tensor as another output";
  }
  if (slot.padded) {
    return "the back end requires padding";
  }
  return slot.is_exported ? "a second back end imports the tensor" : nullptr;
}

}  // namespace

void AppendBoundaryKey(const CompiledStage& stage, std::span<const Wire> wires, CacheKey& key) {
  ForEachBoundary(stage, [&](const Boundary& boundary) {
    const Wire& wire = wires[boundary.wire];
    const char* obstacle = MemoryObstacle(stage.schedule.slots[boundary.slot], wire);
    key.push_back(reinterpret_cast<intptr_t>(obstacle));
    key.push_back(static_cast<int64_t>(wire.Options().row_stride));
    key.push_back(wire.Options().row_stride != 0 ? wire.Options().row_axis : 0);
  });
}

std::vector<Boundary> DecideBoundaries(const CompiledStage& stage, const Plan& plan,
                                       std::span<const Wire> wires) {
  const Schedule& schedule = stage.schedule;
  std::vector<Boundary> boundaries;
  std::vector<bool> is_taken(schedule.slots.size());
  ForEachBoundary(stage, [&](Boundary boundary) {
    const Slot& slot = schedule.slots[boundary.slot];
    const Wire& wire = wires[boundary.wire];
    boundary.obstacle = SlotObstacle(slot, boundary.is_output, is_taken[boundary.slot]);
    if (boundary.obstacle == nullptr) {
      boundary.obstacle = MemoryObstacle(slot, wire);
    }
    if (boundary.obstacle == nullptr &&
        !TasksAccept(schedule, plan, boundary.slot, wire.GetStrides())) {
      boundary.obstacle = "a layer that uses it cannot take gaps between rows";
    }
    if (boundary.obstacle == nullptr) {
      is_taken[boundary.slot] = true;
    }
    boundaries.push_back(boundary);
  });
  return boundaries;
}

void RequireCopyAllowed(const Boundary& boundary, const Wire& wire) {
  if (boundary.obstacle == nullptr) {
    return;
  }
  RequireSupported(wire.Options().allow_copy, "{} must not be copied, but {}", wire.Label(),
                   boundary.obstacle);
  RequireSupported(wire.GetMemory().Pointer() != nullptr,
                   "{} is in a device's memory, which cannot be copied, and {}", wire.Label(),
                   boundary.obstacle);
}

}  // namespace tenon

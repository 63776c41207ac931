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
    visit(slot, stage.stage.input_variables[schedule.slots[slot].source], false);
  }
  for (size_t output = 0; output < schedule.output_slots.size(); ++output) {
    visit(schedule.output_slots[output], stage.stage.output_variables[output], true);
  }
}

const char* MemoryObstacle(const Slot& slot, const Variable& variable) {
  // The context's own buffers are host memory that is aligned for every back end.
  return ImportObstacle(*slot.factory, variable.IsBound() ? variable.GetMemory() : Memory(),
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

void AppendBoundaryKey(const CompiledStage& stage, std::span<const Variable> variables,
                       BudgetedVector<int64_t>& key) {
  ForEachBoundary(stage, [&](int slot, int index, bool /*is_output*/) {
    const Variable& variable = variables[index];
    if (!variable.IsBound()) {
      return;
    }
    const Slot& bound = stage.schedule.slots[slot];
    const char* obstacle = MemoryObstacle(bound, variable);
    const BindOptions& options = variable.Options();
    if (obstacle != nullptr || options.row_stride != 0 ||
        variable.GetMemory().Source() != MemorySource::Malloc) {
      key.insert(key.end(), {slot, index, reinterpret_cast<intptr_t>(obstacle),
                             static_cast<int64_t>(options.row_stride), options.row_axis});
    }
  });
}

std::vector<Boundary> DecideBoundaries(const CompiledStage& stage, const Shapes& shapes,
                                       std::span<const Variable> variables) {
  const Schedule& schedule = stage.schedule;
  std::vector<Boundary> boundaries;
  std::vector<bool> is_taken(schedule.slots.size());
  ForEachBoundary(stage, [&](int slot_index, int variable_index, bool is_output) {
    Boundary boundary{slot_index, variable_index, is_output};
    const Slot& slot = schedule.slots[boundary.slot];
    const Variable& variable = variables[boundary.variable];
    boundary.strides = variable.GetStrides();
    boundary.obstacle = SlotObstacle(slot, is_output, is_taken[boundary.slot]);
    if (boundary.obstacle == nullptr) {
      boundary.obstacle = MemoryObstacle(slot, variable);
    }
    if (boundary.obstacle == nullptr &&
        !TasksAccept(schedule, shapes, boundary.slot, variable.GetStrides())) {
      boundary.obstacle = kGapsObstacle;
    }
    if (boundary.obstacle == nullptr) {
      is_taken[boundary.slot] = true;
    }
    boundaries.push_back(boundary);
  });
  return boundaries;
}

void RequireCopyAllowed(const Boundary& boundary, const Variable& variable) {
  if (boundary.obstacle == nullptr) {
    return;
  }
  RequireSupported(variable.Options().allow_copy, "{} must not be copied, but {}", variable.Label(),
                   boundary.obstacle);
  RequireSupported(variable.GetMemory().Pointer() != nullptr,
                   "{} is in a device's memory, which cannot be copied, and {}", variable.Label(),
                   boundary.obstacle);
}

}  // namespace tenon

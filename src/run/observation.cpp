// The part of a context that tells what its runs do: copies, arithmetic, memory, times and tensors.
#include <algorithm>

#include "run/interpreter.h"

namespace tenon {

std::vector<BoundaryCopy> Context::GetCopies() const {
  Interpreter& state = Idle();
  const Entry& entry = state.GetEntry();
  std::vector<BoundaryCopy> copies;
  for (const ExecutionCache& executions : state.Executions()) {
    if (executions.Latest() == nullptr) {
      continue;
    }
    for (const Boundary& boundary : executions.Latest()->Boundaries()) {
      const size_t index = boundary.variable - entry.first_variable;
      const size_t inputs = entry.inputs.size();
      if (boundary.obstacle != nullptr && index < inputs + entry.outputs.size()) {
        const Port& port = index < inputs ? entry.inputs[index] : entry.outputs[index - inputs];
        const TensorInfo& info = state.GetWorkspace().variables[boundary.variable].Info();
        copies.push_back({port.name, boundary.is_output, info.ByteSize(), boundary.obstacle});
      }
    }
  }
  return copies;
}

std::map<std::string, int64_t> Context::CountMultiplyAdds() const {
  Interpreter& state = Idle();
  std::map<std::string, int64_t> counts;
  for (size_t index = 0; const Stage& stage : state.Engine().program.stages) {
    Execution* latest = state.Executions()[index++].Latest();
    for (const Layer* layer : stage.graph.Layers()) {
      if (const int backend = stage.places[layer->Id()].backend;
          latest != nullptr && backend != kNone) {
        counts[state.Engine().backends[backend].id] +=
            layer->Op().GetDefinition().is_product ? latest->GetShapes().CountOperations(*layer) / 2
                                                   : 0;
      }
    }
  }
  return counts;
}

ContextMemory Context::GetMemoryUsage() const {
  Interpreter& state = Idle();
  ContextMemory usage;
  for (const ExecutionCache& executions : state.Executions()) {
    if (executions.Latest() != nullptr) {
      const ContextMemory stage = executions.Latest()->GetMemoryUsage();
      usage.arena_bytes = std::max(usage.arena_bytes, stage.arena_bytes);
      usage.arena_lower_bound = std::max(usage.arena_lower_bound, stage.arena_lower_bound);
    }
  }
  for (const Arena& arena : state.GetWorkspace().arenas) {
    usage.held_bytes += arena.owner.HeldBytes();
  }
  for (const Variable& variable : state.GetWorkspace().variables) {
    usage.held_bytes += variable.HeldBytes();
  }
  return usage;
}

void Context::SetProfiling(bool on) {
  Workspace& workspace = Idle().GetWorkspace();
  if (on && !workspace.profile) {
    workspace.profile.emplace(workspace.engine.weights);
  }
  workspace.profiler = on ? &*workspace.profile : nullptr;
}

std::vector<ProfileEvent> Context::TakeProfile() {
  std::optional<Profiler>& profile = Idle().GetWorkspace().profile;
  return profile ? profile->Take() : std::vector<ProfileEvent>();
}

void Context::RegisterDebugCallback(DebugCallback callback) {
  Idle().GetWorkspace().debug_callback = std::move(callback);
}

}  // namespace tenon

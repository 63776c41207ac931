#include "run/execution.h"

#include <algorithm>

#include "base/check.h"
#include "base/interruption.h"
#include "run/task_description.h"
#include "sdk/host_handle.h"

namespace tenon {
namespace {

/// Roughly what a slot's handles take, or a task's workload without its tables.
constexpr size_t kBytesPerSlotOrTask = 640;

}  // namespace

Execution::Execution(Workspace& workspace, const CompiledStage& stage, Shapes shapes)
    : workspace_(workspace),
      stage_(stage),
      schedule_(stage.schedule),
      bookkeeping_(kBytesPerSlotOrTask * (schedule_.slots.size() + schedule_.tasks.size())),
      shapes_(std::move(shapes)),
      allows_update_(stage.updates.size()),
      changed_slots_(schedule_.slots.size()),
      changed_tasks_(schedule_.tasks.size()),
      moved_tasks_(schedule_.tasks.size()),
      debug_revision_(workspace.debug_revision) {
  ++workspace_.engine.executions;
}

Execution::~Execution() {
  --workspace_.engine.executions;
}

bool Execution::Import(Boundary& boundary) {
  const Memory& memory = workspace_.variables[boundary.variable].GetMemory();
  const bool is_resized = std::exchange(boundary.is_resized, false);
  if (!is_resized && boundary.address != nullptr && boundary.address == memory.Pointer() &&
      boundary.source == memory.Source()) {
    return false;
  }
  if (IsOnHost(boundary.slot)) {
    HostHandle(Handle(boundary.slot)).Import(memory);
  } else {
    Handle(boundary.slot).Import(memory);
  }
  boundary.address = memory.Pointer();
  boundary.source = memory.Source();
  return !is_resized;
}

void Execution::Replace(int slot) {
  TensorHandle* handle = &Handle(slot);
  for (const int index : schedule_.slots[slot].tasks) {
    const Action* action = moved_tasks_.Has(index) ? nullptr : action_of_[index];
    if (action == nullptr || action->workload == nullptr) {
      continue;
    }
    const Task& task = schedule_.tasks[index];
    const auto inputs = static_cast<int>(task.inputs.size());
    for (int position = 0; position < inputs + std::ssize(task.outputs); ++position) {
      if (operands_[action->first_operand + position] == handle) {
        position < inputs ? action->workload->ReplaceInputTensorHandle(handle, position)
                          : action->workload->ReplaceOutputTensorHandle(handle, position - inputs);
      }
    }
  }
}

void Execution::Connect() {
  const bool has_moved = arena_->Allocate();
  if (std::exchange(has_stale_exports_, false) || has_moved) {
    for (int index = 0; index < std::ssize(schedule_.slots); ++index) {
      if (const Slot& slot = schedule_.slots[index]; slot.kind == Slot::Kind::Imported) {
        Handle(index).Import(Handle(slot.source).Export(slot.memory_source));
      }
    }
    for (const Action& action : actions_) {
      moved_tasks_.Add(action.task);
    }
  }
  for (Boundary& boundary : boundaries_) {
    if (boundary.obstacle == nullptr && Import(boundary)) {
      changed_slots_.Add(boundary.slot);
    }
  }
  // Only now, as a new input may be the old output, and would seem to overlap it.
  for (const int root : changed_slots_) {
    for (int slot = root; slot != kNone; slot = (*aliasing_)[slot].next_view) {
      Replace(slot);
    }
  }
  changed_slots_.Clear();
  for (const int task : moved_tasks_) {
    if (Action* action = action_of_[task]; action != nullptr && action->workload != nullptr) {
      const bool has_scratch = action->scratch && action->scratch->ByteSize() > 0;
      action->workload->PostAllocationConfigure(has_scratch ? &*action->scratch : nullptr);
    }
  }
  moved_tasks_.Clear();
  if (std::exchange(debug_revision_, workspace_.debug_revision) == workspace_.debug_revision) {
    return;
  }
  // By reference, so that a callback with state has one state for all workloads.
  DebugCallback& callback = workspace_.debug_callback;
  for (const Action& action : actions_) {
    if (action.workload != nullptr) {
      action.workload->RegisterDebugCallback(callback ? std::ref(callback) : DebugCallback());
    }
  }
}

void Execution::RecordOverwritten(int task_index) {
  const std::vector<Variable>& variables = workspace_.variables;
  const auto update = std::ranges::find_if(stage_.updates, [&](const Update& any) {
    return any.task == task_index &&
           variables[any.variables.next].LiesOver(variables[any.variables.current]);
  });
  if (update == stage_.updates.end()) {
    return;
  }
  const Variable& current = variables[update->variables.current];
  const Task& task = schedule_.tasks[task_index];
  const Layer& scatter = *task.SoleLayer();
  workspace_.control.Enter(nullptr);
  TensorHandle& indices = Handle(task.SlotOf(scatter.Input(1)));
  workspace_.undo_log.Record(scatter, {current.GetMemory().Pointer(), current.Info()},
                             {ScopedMap(indices).Data(), indices.Info()},
                             shapes_.InfoOf(*scatter.Input(2)).shape);
}

void Execution::Copy(const Boundary& boundary) {
  workspace_.control.Enter(nullptr);
  const Variable& variable = workspace_.variables[boundary.variable];
  const Profiler::Scope scope(workspace_.profiler, nullptr,
                              [&] { return DescribeCopy(variable.Label(), variable.Info()); });
  TensorHandle& handle = Handle(boundary.slot);
  void* outside = variable.GetMemory().Pointer();
  if (boundary.is_output) {
    transfer_.Read(handle, outside, variable.GetStrides());
  } else {
    transfer_.Write(outside, variable.GetStrides(), handle);
  }
}

ProfileEvent Execution::Describe(const Action& action) {
  ProfileEvent event = DescribeTask(schedule_, action.task, shapes_);
  event.live_bytes = arena_->LiveBytes(action.task + 1);
  if (action.workload != nullptr) {
    event.guid = action.workload->GetGuid();
    event.kernel = action.workload->GetName();
    event.backend = workspace_.engine.backends[schedule_.tasks[action.task].backend].id;
  }
  return event;
}

void Execution::Perform(Action& action) {
  const Profiler::Scope scope(workspace_.profiler, action.queue, [&] { return Describe(action); });
  if (action.workload != nullptr) {
    action.workload->Execute();
  } else {
    const Task& task = schedule_.tasks[action.task];
    transfer_.Copy(Handle(task.inputs[0]), Handle(task.outputs[0]));
  }
}

void Execution::Run() {
  for (const Boundary& boundary : boundaries_) {
    if (boundary.obstacle != nullptr && !boundary.is_output) {
      Copy(boundary);
    }
  }
  const bool debugging = static_cast<bool>(workspace_.debug_callback);
  for (Action& action : actions_) {
    if (action.may_overwrite) [[unlikely]] {
      WithContext([&] { RecordOverwritten(action.task); },
                  [&] { return NameTask(schedule_, action.task); });
    }
    workspace_.control.Enter(action.queue);
    WithContext([&] { Perform(action); }, [&] { return NameTask(schedule_, action.task); });
    if (debugging && action.workload != nullptr) {
      workspace_.control.Settle();
      // What the application does with the outputs is its own affair.
      const WatchScope unwatched(nullptr);
      const BudgetScope unbudgeted(nullptr);
      action.workload->ReportOutputs();
    }
  }
  for (const Boundary& boundary : boundaries_) {
    if (boundary.obstacle != nullptr && boundary.is_output) {
      Copy(boundary);
    }
  }
}

}  // namespace tenon

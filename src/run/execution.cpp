#include "run/execution.h"

#include <algorithm>

#include "base/check.h"
#include "base/interruption.h"
#include "run/task_description.h"
#include "sdk/host_handle.h"

namespace tenon {
namespace {

/// Roughly what a tensor's handles take, or a task's workload without its tables.
constexpr size_t kBytesPerTensorOrTask = 640;

}  // namespace

Execution::Execution(Workspace& workspace, const Stage& stage, Shapes shapes)
    : workspace_(workspace),
      stage_(stage),
      bookkeeping_(kBytesPerTensorOrTask * (stage_.tensors.size() + stage_.tasks.size())),
      shapes_(std::move(shapes)),
      allows_update_(stage.updates.size()),
      changed_tensors_(stage_.tensors.size()),
      changed_tasks_(stage_.tasks.size()),
      moved_tasks_(stage_.tasks.size()) {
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
  if (IsOnHost(boundary.tensor)) {
    HostHandle(Handle(boundary.tensor)).Import(memory);
  } else {
    Handle(boundary.tensor).Import(memory);
  }
  boundary.address = memory.Pointer();
  boundary.source = memory.Source();
  return !is_resized;
}

void Execution::Replace(int tensor) {
  TensorHandle* handle = &Handle(tensor);
  for (const int index : stage_.tensors[tensor].tasks) {
    const Action* action = moved_tasks_.Has(index) ? nullptr : action_of_[index];
    if (action == nullptr || action->workload == nullptr) {
      continue;
    }
    const Task& task = stage_.tasks[index];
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
    for (int index = 0; index < std::ssize(stage_.tensors); ++index) {
      if (const StageTensor& tensor = stage_.tensors[index];
          tensor.kind == StageTensor::Kind::Imported) {
        Handle(index).Import(Handle(tensor.source).Export(tensor.memory_source));
      }
    }
    moved_tasks_.Fill();
  }
  for (Boundary& boundary : boundaries_) {
    if (boundary.obstacle == nullptr && Import(boundary)) {
      changed_tensors_.Add(boundary.tensor);
    }
  }
  // Only now, as a new input may be the old output, and would seem to overlap it.
  for (const int root : changed_tensors_) {
    for (int tensor = root; tensor != kNone; tensor = (*aliasing_)[tensor].next_view) {
      Replace(tensor);
    }
  }
  changed_tensors_.Clear();
  for (const int task : moved_tasks_) {
    if (Action* action = action_of_[task]; action != nullptr && action->workload != nullptr) {
      action->workload->PostAllocationConfigure(action->scratch_bytes > 0 ? &*action->scratch
                                                                          : nullptr);
    }
  }
  moved_tasks_.Clear();
  // By reference, so that a callback with state has one state for all workloads, and one that
  // replaces it needs no registering.
  DebugCallback& callback = workspace_.debug_callback;
  if (is_debugging_ == static_cast<bool>(callback)) {
    return;
  }
  is_debugging_ = !is_debugging_;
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
  const Task& task = stage_.tasks[task_index];
  const Layer& scatter = *task.SoleLayer();
  workspace_.control.Enter(nullptr);
  TensorHandle& indices = Handle(task.TensorOf(scatter.Input(1)));
  workspace_.undo_log.Record(scatter, {current.GetMemory().Pointer(), current.Info()},
                             {ScopedMap(indices).Data(), indices.Info()},
                             shapes_.InfoOf(*scatter.Input(2)).shape);
}

void Execution::Copy(const Boundary& boundary) {
  workspace_.control.Enter(nullptr);
  const Variable& variable = workspace_.variables[boundary.variable];
  const Profiler::Scope scope(workspace_.profiler, nullptr,
                              [&] { return DescribeCopy(variable.Label(), variable.Info()); });
  TensorHandle& handle = Handle(boundary.tensor);
  void* outside = variable.GetMemory().Pointer();
  if (boundary.is_output) {
    transfer_.Read(handle, outside, variable.GetStrides());
  } else {
    transfer_.Write(outside, variable.GetStrides(), handle);
  }
}

ProfileEvent Execution::Describe(const Action& action) {
  ProfileEvent event = DescribeTask(stage_, action.task, shapes_);
  event.live_bytes = arena_->LiveBytes(action.task + 1);
  if (action.workload != nullptr) {
    event.guid = action.workload->GetGuid();
    event.kernel = action.workload->GetName();
    event.backend = workspace_.engine.backends[stage_.tasks[action.task].backend].id;
  }
  return event;
}

void Execution::Perform(Action& action) {
  const Profiler::Scope scope(workspace_.profiler, action.queue, [&] { return Describe(action); });
  if (action.workload != nullptr) {
    action.workload->Execute();
  } else {
    const Task& task = stage_.tasks[action.task];
    transfer_.Copy(Handle(task.inputs[0]), Handle(task.outputs[0]));
  }
}

void Execution::Run() {
  for (const Boundary& boundary : boundaries_) {
    if (boundary.obstacle != nullptr && !boundary.is_output) {
      Copy(boundary);
    }
  }
  for (Action& action : actions_) {
    if (action.may_overwrite) [[unlikely]] {
      WithContext([&] { RecordOverwritten(action.task); },
                  [&] { return NameTask(stage_, action.task); });
    }
    workspace_.control.Enter(action.queue);
    WithContext([&] { Perform(action); }, [&] { return NameTask(stage_, action.task); });
    if (is_debugging_ && action.workload != nullptr) {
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

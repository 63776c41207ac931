#include "run/execution.h"

#include <algorithm>

#include "base/check.h"
#include "base/interruption.h"
#include "run/task_description.h"

namespace tenon {
namespace {

/// Roughly what a slot's handles take, or a task's workload without its tables.
constexpr size_t kBytesPerSlotOrTask = 640;

/// A device's handle or a descriptor may be reused for other memory, so only pointers can tell.
bool IsSameMemory(const Memory& a, const Memory& b) {
  return a.Pointer() != nullptr && a.Pointer() == b.Pointer() && a.Source() == b.Source();
}

}  // namespace

Execution::Execution(Workspace& workspace, const CompiledStage& stage,
                     std::shared_ptr<const Plan> plan)
    : workspace_(workspace),
      schedule_(stage.schedule),
      bookkeeping_(kBytesPerSlotOrTask * (schedule_.slots.size() + schedule_.tasks.size())),
      plan_(std::move(plan)),
      boundaries_(DecideBoundaries(stage, *plan_, workspace.wires)) {
  do {
    actions_.clear();
    tensors_ = std::make_unique<TensorSet>(workspace, schedule_, *plan_, boundaries_);
    CreateActions();
  } while (!CreateBindings());
}

void Execution::CreateActions() {
  for (int index = 0; index < std::ssize(schedule_.tasks); ++index) {
    CountWork(kCyclesToPlanLayer);
    if (!tensors_->Storage().is_idle[index]) {
      actions_.push_back(WithContext([&] { return CreateAction(index); },
                                     [&] { return NameTask(schedule_, index); }));
    }
  }
}

Execution::Action Execution::CreateAction(int task_index) {
  const Task& task = schedule_.tasks[task_index];
  Action action{task_index, nullptr};
  if (task.step == nullptr) {
    return action;
  }
  std::vector<TensorHandle*> handles;
  for (const std::vector<int>* slots : {&task.inputs, &task.outputs}) {
    for (const int slot : *slots) {
      handles.push_back(slot != kNone ? &tensors_->Handle(slot) : nullptr);
    }
  }
  const std::span<TensorHandle* const> all(handles);
  action.queue = workspace_.queues[task.backend].get();
  action.workload = workspace_.engine->held_weights.CreateWorkload(
      *task.step, {task.guid, all.first(task.inputs.size()), all.last(task.outputs.size()), *plan_,
                   *action.queue});
  if (action.workload == nullptr) {
    Fail(ErrorCode::BackendFailure, "the back end made no workload");
  }
  if (const size_t bytes = action.workload->GetMemoryRequirements().scratch_bytes; bytes > 0) {
    const BackendEntry& backend = workspace_.engine->backends[task.backend];
    action.scratch = &tensors_->AddScratch(*backend.factories.front(), bytes, task_index);
  }
  return action;
}

bool Execution::CreateBindings() {
  bindings_.clear();
  std::vector<int> binding_of(schedule_.slots.size(), kNone);
  for (int index = 0; index < std::ssize(boundaries_); ++index) {
    if (boundaries_[index].obstacle == nullptr) {
      binding_of[boundaries_[index].slot] = static_cast<int>(bindings_.size());
      bindings_.push_back({index});
    }
  }
  bool replaceable = true;
  const auto note_uses = [&](Workload& workload, const std::vector<int>& slots, bool is_output) {
    for (int position = 0; position < std::ssize(slots); ++position) {
      const int slot = slots[position];
      if (slot == kNone || binding_of[tensors_->RootOf(slot)] == kNone) {
        continue;
      }
      Binding& binding = bindings_[binding_of[tensors_->RootOf(slot)]];
      binding.uses.push_back({&workload, slot, position, is_output});
      if (!workload.SupportsTensorHandleReplacement()) {
        boundaries_[binding.boundary].obstacle = "a workload cannot have its handles replaced";
        replaceable = false;
      }
    }
  };
  for (const Action& action : actions_) {
    if (action.workload != nullptr) {
      note_uses(*action.workload, schedule_.tasks[action.task].inputs, false);
      note_uses(*action.workload, schedule_.tasks[action.task].outputs, true);
    }
  }
  return replaceable;
}

void Execution::RequireCopiesAllowed() const {
  for (const Boundary& boundary : boundaries_) {
    RequireCopyAllowed(boundary, workspace_.wires[boundary.wire]);
  }
}

void Execution::Rebind() {
  // All the old memory goes first. A new input may be the old output, and would seem to overlap it.
  for (Binding& binding : bindings_) {
    const Boundary& boundary = boundaries_[binding.boundary];
    const Memory& memory = workspace_.wires[boundary.wire].GetMemory();
    if (!binding.memory || !IsSameMemory(*binding.memory, memory)) {
      binding.awaits_replacement = tensors_->Rebind(boundary.slot, memory);
      binding.memory = memory;
    }
  }
  for (Binding& binding : bindings_) {
    if (!std::exchange(binding.awaits_replacement, false)) {
      continue;
    }
    for (const Use& use : binding.uses) {
      TensorHandle* handle = &tensors_->Handle(use.slot);
      use.is_output ? use.workload->ReplaceOutputTensorHandle(handle, use.position)
                    : use.workload->ReplaceInputTensorHandle(handle, use.position);
    }
  }
}

void Execution::Connect() {
  const bool moved = tensors_->Allocate();
  Rebind();
  const bool new_callback =
      std::exchange(debug_revision_, workspace_.debug_revision) != workspace_.debug_revision;
  if (!moved && !new_callback) {
    return;
  }
  for (Action& action : actions_) {
    if (action.workload != nullptr && moved) {
      action.workload->PostAllocationConfigure(action.scratch);
    }
    if (action.workload != nullptr && new_callback) {
      // By reference, so that a callback with state has one state for all workloads.
      DebugCallback& callback = workspace_.debug_callback;
      action.workload->RegisterDebugCallback(callback ? std::ref(callback) : DebugCallback());
    }
  }
}

void Execution::Copy(const Boundary& boundary) {
  workspace_.control.Enter(nullptr);
  const Wire& wire = workspace_.wires[boundary.wire];
  const Profiler::Scope scope(workspace_.profiler, nullptr,
                              [&] { return DescribeCopy(wire.Label(), wire.Info()); });
  TensorHandle& handle = tensors_->Handle(boundary.slot);
  void* outside = wire.GetMemory().Pointer();
  if (boundary.is_output) {
    transfer_.Read(handle, outside, wire.GetStrides());
  } else {
    transfer_.Write(outside, wire.GetStrides(), handle);
  }
}

ProfileEvent Execution::Describe(const Action& action) const {
  ProfileEvent event = DescribeTask(schedule_, action.task, *plan_);
  event.live_bytes = tensors_->LiveBytes(action.task) +
                     (action.scratch != nullptr ? action.scratch->ByteSize() : 0);
  if (action.workload != nullptr) {
    event.guid = action.workload->GetGuid();
    event.kernel = action.workload->GetName();
    event.backend = workspace_.engine->backends[schedule_.tasks[action.task].backend].id;
  }
  return event;
}

void Execution::Perform(Action& action) {
  const Profiler::Scope scope(workspace_.profiler, action.queue, [&] { return Describe(action); });
  if (action.workload != nullptr) {
    action.workload->Execute();
  } else {
    const Task& task = schedule_.tasks[action.task];
    transfer_.Copy(tensors_->Handle(task.inputs[0]), tensors_->Handle(task.outputs[0]));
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

// The part of an execution that follows shapes: making its handles and workloads, and resizing
// them.
#include <algorithm>

#include "base/check.h"
#include "base/interruption.h"
#include "run/execution.h"
#include "run/task_description.h"
#include "sdk/host_handle.h"

namespace tenon {
namespace {

TensorHandle CreateArenaHandle(const Slot& slot, const TensorInfo& info) {
  TensorHandle handle = slot.factory->CreateTensorHandle(info, slot.padded);
  if (handle.Info() != info || (!slot.padded && !handle.IsDense())) {
    Fail(ErrorCode::BackendFailure, "'{}' made a handle that is not the dense {} it was asked for",
         slot.factory->GetId(), info);
  }
  return handle;
}

bool IsEmpty(const TensorInfo& info) {
  return std::ranges::count(info.shape, 0) > 0;
}

}  // namespace

void Execution::NoteChangedShapes() {
  for (const Shapes::Change& change : shapes_.Changes()) {
    for (const int slot : schedule_.slots_of[change.value]) {
      changed_slots_.Add(slot);
    }
  }
  for (const int layer : shapes_.RevisitedLayers()) {
    if (const int task = schedule_.task_of[layer]; task != kNone) {
      changed_tasks_.Add(task);
    }
  }
  // Room for a few tensors costs little, and they are likely to grow again.
  if (arena_) {
    arena_->LeaveRoom(!shapes_.ReachedMostLayers() && workspace_.engine.host.HasRoomToSpare());
  }
}

bool Execution::CanUpdateInPlace(int update) {
  const auto accepts_room = [&](int slot, int axis) {
    Shape room = InfoOf(slot).shape;
    ++room[axis + (axis < 0 ? room.Rank() : 0)];
    return TasksAccept(schedule_, shapes_, slot, DenseStrides(room));
  };
  if (!allows_update_[update]) {
    const auto& [variables, input_slot, output_slot, task, axis] = stage_.updates[update];
    const Task& writer = schedule_.tasks[task];
    const auto position = std::ranges::find(writer.inputs, input_slot) - writer.inputs.begin();
    allows_update_[update] =
        axis ? accepts_room(input_slot, *axis) && accepts_room(output_slot, *axis)
             : writer.step->CanOverwriteInput(static_cast<int>(position), shapes_);
  }
  return *allows_update_[update];
}

void Execution::Fit() {
  if (!aliasing_ || !Resize()) {
    boundaries_ = DecideBoundaries(stage_, shapes_, workspace_.variables);
    Build();
  }
  changed_slots_.Clear();
  changed_tasks_.Clear();
}

void Execution::Build() {
  std::vector<std::optional<Strides>> bound(schedule_.slots.size());
  for (const Boundary& boundary : boundaries_) {
    if (boundary.obstacle == nullptr) {
      bound[boundary.slot] = boundary.strides;
    }
  }
  actions_.clear();
  operands_.clear();
  aliasing_.emplace(schedule_, shapes_, bound);
  arena_.emplace(workspace_.arenas);
  std::ranges::fill(allows_update_, std::nullopt);
  handles_.clear();
  handles_.resize(schedule_.slots.size());
  for (const bool roots : {true, false}) {
    for (int slot = 0; slot < std::ssize(handles_); ++slot) {
      if (((*aliasing_)[slot].root == slot) == roots) {
        FitHandle(slot);
      }
    }
  }
  actions_.reserve(schedule_.tasks.size());
  action_of_.assign(schedule_.tasks.size(), nullptr);
  for (int task = 0; task < std::ssize(schedule_.tasks); ++task) {
    if (!aliasing_->IsIdle(task)) {
      action_of_[task] = &actions_.emplace_back(Action{task, operands_.size()});
      for (const auto* slots : {&schedule_.tasks[task].inputs, &schedule_.tasks[task].outputs}) {
        for (const int slot : *slots) {
          operands_.push_back(slot != kNone ? &Handle(slot) : nullptr);
        }
      }
      FitAction(actions_.back());
    }
  }
  for (const Update& update : stage_.updates) {
    if (!update.axis && !stage_.stage.is_in_loop && action_of_[update.task] != nullptr) {
      action_of_[update.task]->may_overwrite = true;
    }
  }

  bool is_pinned = false;
  for (Boundary& boundary : boundaries_) {
    for (int slot = boundary.slot; boundary.obstacle == nullptr && slot != kNone;
         slot = (*aliasing_)[slot].next_view) {
      if (std::ranges::any_of(schedule_.slots[slot].tasks, [&](int task) {
            return action_of_[task] != nullptr && PinsVariable(*action_of_[task], slot);
          })) {
        boundary.obstacle = "a workload cannot have its handles replaced";
        is_pinned = true;
      }
    }
  }
  if (is_pinned) {
    Build();
  }
}

bool Execution::PinsVariable(const Action& action, int slot) const {
  return action.workload != nullptr && slot != kNone &&
         (*aliasing_)[(*aliasing_)[slot].root].is_bound &&
         !action.workload->SupportsTensorHandleReplacement();
}

bool Execution::ResizeBoundaries() {
  for (Boundary& boundary : boundaries_) {
    const Variable& variable = workspace_.variables[boundary.variable];
    const Strides& strides = variable.GetStrides();
    if (!changed_slots_.Has(boundary.slot) && strides == boundary.strides) {
      continue;
    }
    boundary.strides = strides;
    if (boundary.obstacle == kGapsObstacle) {
      return false;
    }
    if (boundary.obstacle == nullptr) {
      if (variable.HasGaps() && !TasksAccept(schedule_, shapes_, boundary.slot, strides)) {
        return false;
      }
      aliasing_->SetBound(boundary.slot, strides, variable.Bytes());
      changed_slots_.Add(boundary.slot);
      boundary.is_resized = true;
    }
  }
  return true;
}

bool Execution::Resize() {
  if (!ResizeBoundaries()) {
    return false;
  }
  if (changed_slots_.IsEmpty() && changed_tasks_.IsEmpty()) {
    return true;
  }
  const auto starts_or_ends_work = [&](int slot) {
    return schedule_.slots[slot].kind == Slot::Kind::Written &&
           IsEmpty(InfoOf(slot)) != IsEmpty(Handle(slot).Info());
  };
  if (std::ranges::any_of(changed_slots_, starts_or_ends_work) ||
      !aliasing_->Resize(changed_slots_, changed_tasks_)) {
    return false;
  }
  for (const bool roots : {true, false}) {
    for (const int slot : changed_slots_) {
      if (((*aliasing_)[slot].root == slot) == roots) {
        FitHandle(slot);
        for (const int task : schedule_.slots[slot].tasks) {
          changed_tasks_.Add(task);
        }
      }
    }
  }
  for (const int task : changed_tasks_) {
    if (Action* action = action_of_[task]) {
      FitAction(*action);
      moved_tasks_.Add(task);
      const auto pins = [&](int slot) { return PinsVariable(*action, slot); };
      if (action->workload != nullptr && !action->workload->SupportsTensorHandleReplacement() &&
          (std::ranges::any_of(schedule_.tasks[task].inputs, pins) ||
           std::ranges::any_of(schedule_.tasks[task].outputs, pins))) {
        return false;
      }
    }
  }
  return true;
}

/// Workloads point at the handles, so each stays where it is.
void Execution::FitHandle(int index) {
  CountWork(kCyclesToPlanLayer);
  const Slot& slot = schedule_.slots[index];
  const SlotStorage& storage = (*aliasing_)[index];
  const TensorHandleFactory& factory = *slot.factory;
  const TensorInfo& info = InfoOf(index);
  std::optional<TensorHandle>& handle = handles_[index];
  if (storage.root != index) {
    handle =
        factory.CreateSubTensorHandle(Handle(storage.root), info, storage.strides, storage.offset);
  } else if (slot.kind == Slot::Kind::Constant) {
    handle = workspace_.engine.weights.Share(*slot.value->GetConstant(), factory, slot.padded);
  } else if (slot.kind == Slot::Kind::Planned) {
    handle = MakeResident(factory, *shapes_.ValuesOf(*slot.value), slot.padded);
  } else if (storage.is_bound && handle && IsOnHost(index)) {
    HostHandle(*handle).Resize(info.shape, storage.strides, storage.bound_bytes);
  } else if (storage.is_bound || slot.kind == Slot::Kind::Imported) {
    const size_t bytes = SpannedBytes(info, storage.strides);
    if (handle) {
      handle->Resize(info.shape, storage.strides, bytes);
    } else {
      handle.emplace(factory, info, storage.strides, bytes);
    }
    has_stale_exports_ = has_stale_exports_ || !storage.is_bound;
  } else if (!handle) {
    arena_->Add(handle.emplace(CreateArenaHandle(slot, info)), storage.lifetime);
  } else {
    if (IsOnHost(index)) {
      handle->Resize(info.shape, storage.strides, info.ByteSize());
    } else {
      const TensorHandle model = CreateArenaHandle(slot, info);
      handle->Resize(info.shape, model.GetStrides(), model.ByteSize());
    }
    arena_->NoteResized(*handle);
  }
}

void Execution::FitAction(Action& action) {
  CountWork(kCyclesToPlanLayer);
  const Task& task = schedule_.tasks[action.task];
  if (task.step == nullptr) {
    return;
  }
  action.queue = workspace_.queues[task.backend].get();
  WithContext([&] { FitWorkload(action); }, [&] { return NameTask(schedule_, action.task); });

  const size_t bytes = action.workload->GetMemoryRequirements().scratch_bytes;
  if (bytes == (action.scratch ? action.scratch->Info().ByteSize() : 0)) {
    return;
  }
  const TensorHandleFactory& factory = *workspace_.engine.backends[task.backend].factories.front();
  const TensorInfo info{DataType::UInt8, {static_cast<int64_t>(bytes)}};
  if (!action.scratch) {
    arena_->Add(action.scratch.emplace(factory.CreateTensorHandle(info, false)),
                {action.task + 1, action.task + 1});
    return;
  }
  action.scratch->Resize(info.shape, {1}, bytes);
  arena_->NoteResized(*action.scratch);
}

void Execution::FitWorkload(Action& action) {
  const Task& task = schedule_.tasks[action.task];
  const std::span<TensorHandle* const> all = std::span(operands_).subspan(action.first_operand);
  const WorkloadSetup setup{task.guid, all.first(task.inputs.size()),
                            all.subspan(task.inputs.size(), task.outputs.size()), shapes_,
                            *action.queue};
  if (action.workload != nullptr && action.workload->Resize(setup)) {
    return;
  }
  action.workload = workspace_.engine.held_weights.CreateWorkload(*task.step, setup);
  if (action.workload == nullptr) {
    Fail(ErrorCode::BackendFailure, "the back end made no workload");
  }
  if (workspace_.debug_callback) {
    action.workload->RegisterDebugCallback(std::ref(workspace_.debug_callback));
  }
}

}  // namespace tenon

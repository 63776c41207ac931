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

TensorHandle CreateArenaHandle(const StageTensor& tensor, const TensorInfo& info) {
  TensorHandle handle = tensor.factory->CreateTensorHandle(info, tensor.padded);
  if (handle.Info() != info || (!tensor.padded && !handle.IsDense())) {
    Fail(ErrorCode::BackendFailure, "'{}' made a handle that is not the dense {} it was asked for",
         tensor.factory->GetId(), info);
  }
  return handle;
}

bool IsEmpty(const TensorInfo& info) {
  return std::ranges::count(info.shape, 0) > 0;
}

}  // namespace

void Execution::NoteChangedShapes() {
  for (const Shapes::Change& change : shapes_.Changes()) {
    for (const int tensor : stage_.tensors_of[change.value]) {
      changed_tensors_.Add(tensor);
    }
  }
  for (const int layer : shapes_.RevisitedLayers()) {
    if (const int task = stage_.task_of[layer]; task != kNone) {
      changed_tasks_.Add(task);
    }
  }
  // Room for a few tensors costs little, and they are likely to grow again.
  if (arena_) {
    arena_->LeaveRoom(!shapes_.ReachedMostLayers() && workspace_.engine.host.HasRoomToSpare());
  }
}

bool Execution::CanUpdateInPlace(int update) {
  const auto accepts_room = [&](int tensor, int axis) {
    Shape room = InfoOf(tensor).shape;
    ++room[axis + (axis < 0 ? room.Rank() : 0)];
    return TasksAccept(stage_, shapes_, tensor, DenseStrides(room));
  };
  if (!allows_update_[update]) {
    const auto& [variables, input_tensor, output_tensor, task, axis] = stage_.updates[update];
    const Task& writer = stage_.tasks[task];
    const auto position = std::ranges::find(writer.inputs, input_tensor) - writer.inputs.begin();
    allows_update_[update] =
        axis ? accepts_room(input_tensor, *axis) && accepts_room(output_tensor, *axis)
             : writer.step->CanOverwriteInput(static_cast<int>(position), shapes_);
  }
  return *allows_update_[update];
}

void Execution::Fit() {
  if (!aliasing_ || !Resize()) {
    boundaries_ = DecideBoundaries(stage_, shapes_, workspace_.variables);
    do {
      StartOver();
    } while (!FitChanges());
  }
  changed_tensors_.Clear();
  changed_tasks_.Clear();
}

void Execution::StartOver() {
  std::vector<std::optional<Strides>> bound(stage_.tensors.size());
  for (const Boundary& boundary : boundaries_) {
    if (boundary.obstacle == nullptr) {
      bound[boundary.tensor] = boundary.strides;
    }
  }
  actions_.clear();
  operands_.clear();
  aliasing_.emplace(stage_, shapes_, bound);
  arena_.emplace(workspace_.arenas);
  std::ranges::fill(allows_update_, std::nullopt);
  handles_.clear();
  handles_.resize(stage_.tensors.size());
  changed_tensors_.Fill();
  changed_tasks_.Fill();
  actions_.reserve(stage_.tasks.size());
  action_of_.assign(stage_.tasks.size(), nullptr);
  for (int task = 0; task < std::ssize(stage_.tasks); ++task) {
    if (!aliasing_->IsIdle(task)) {
      action_of_[task] = &actions_.emplace_back(Action{task});
    }
  }
  for (const Update& update : stage_.updates) {
    if (!update.axis && !stage_.is_in_loop && action_of_[update.task] != nullptr) {
      action_of_[update.task]->may_overwrite = true;
    }
  }
}

bool Execution::CopyPinnedVariables() {
  const auto pins = [&](int task) {
    const Action* action = action_of_[task];
    return action != nullptr && action->workload != nullptr &&
           !action->workload->SupportsTensorHandleReplacement();
  };
  bool is_pinned = false;
  for (Boundary& boundary : boundaries_) {
    for (int tensor = boundary.tensor; boundary.obstacle == nullptr && tensor != kNone;
         tensor = (*aliasing_)[tensor].next_view) {
      if (std::ranges::any_of(stage_.tensors[tensor].tasks, pins)) {
        boundary.obstacle = "a workload cannot have its handles replaced";
        is_pinned = true;
      }
    }
  }
  return is_pinned;
}

bool Execution::ResizeBoundaries() {
  for (Boundary& boundary : boundaries_) {
    const Variable& variable = workspace_.variables[boundary.variable];
    const Strides& strides = variable.GetStrides();
    if (!changed_tensors_.Has(boundary.tensor) && strides == boundary.strides) {
      continue;
    }
    boundary.strides = strides;
    if (boundary.obstacle == kGapsObstacle) {
      return false;
    }
    if (boundary.obstacle == nullptr) {
      if (variable.HasGaps() && !TasksAccept(stage_, shapes_, boundary.tensor, strides)) {
        return false;
      }
      aliasing_->SetBound(boundary.tensor, strides, variable.Bytes());
      changed_tensors_.Add(boundary.tensor);
      boundary.is_resized = true;
    }
  }
  return true;
}

bool Execution::Resize() {
  if (!ResizeBoundaries()) {
    return false;
  }
  if (changed_tensors_.IsEmpty() && changed_tasks_.IsEmpty()) {
    return true;
  }
  const auto starts_or_ends_work = [&](int tensor) {
    return stage_.tensors[tensor].kind == StageTensor::Kind::Written &&
           IsEmpty(InfoOf(tensor)) != IsEmpty(Handle(tensor).Info());
  };
  return std::ranges::none_of(changed_tensors_, starts_or_ends_work) &&
         aliasing_->Resize(changed_tensors_, changed_tasks_) && FitChanges();
}

bool Execution::FitChanges() {
  for (const bool roots : {true, false}) {
    for (const int tensor : changed_tensors_) {
      if (((*aliasing_)[tensor].root == tensor) == roots) {
        FitHandle(tensor);
        for (const int task : stage_.tensors[tensor].tasks) {
          changed_tasks_.Add(task);
        }
      }
    }
  }
  bool may_pin = false;
  for (const int task : changed_tasks_) {
    if (Action* action = action_of_[task];
        action != nullptr && stage_.tasks[task].step != nullptr) {
      FitAction(*action);
      moved_tasks_.Add(task);
      may_pin = may_pin || !action->workload->SupportsTensorHandleReplacement();
    }
  }
  return !may_pin || !CopyPinnedVariables();
}

/// Workloads point at the handles, so each stays where it is.
void Execution::FitHandle(int index) {
  CountWork(kCyclesToPlanLayer);
  const StageTensor& tensor = stage_.tensors[index];
  const Storage& storage = (*aliasing_)[index];
  const TensorHandleFactory& factory = *tensor.factory;
  const TensorInfo& info = InfoOf(index);
  std::optional<TensorHandle>& handle = handles_[index];
  if (storage.root != index) {
    handle =
        factory.CreateSubTensorHandle(Handle(storage.root), info, storage.strides, storage.offset);
  } else if (tensor.kind == StageTensor::Kind::Constant) {
    handle = workspace_.engine.weights.Share(*tensor.value->GetConstant(), factory, tensor.padded);
  } else if (tensor.kind == StageTensor::Kind::Planned) {
    handle = MakeResident(factory, *shapes_.ValuesOf(*tensor.value), tensor.padded);
  } else if (storage.is_bound && handle && IsOnHost(index)) {
    HostHandle(*handle).Resize(info.shape, storage.strides, storage.bound_bytes);
  } else if (storage.is_bound || tensor.kind == StageTensor::Kind::Imported) {
    const size_t bytes = SpannedBytes(info, storage.strides);
    if (handle) {
      handle->Resize(info.shape, storage.strides, bytes);
    } else {
      handle.emplace(factory, info, storage.strides, bytes);
    }
    has_stale_exports_ = has_stale_exports_ || !storage.is_bound;
  } else if (!handle) {
    arena_->Add(handle.emplace(CreateArenaHandle(tensor, info)), storage.lifetime);
  } else {
    if (IsOnHost(index)) {
      handle->Resize(info.shape, storage.strides, info.ByteSize());
    } else {
      const TensorHandle model = CreateArenaHandle(tensor, info);
      handle->Resize(info.shape, model.GetStrides(), model.ByteSize());
    }
    arena_->NoteResized(*handle);
  }
}

void Execution::FitAction(Action& action) {
  CountWork(kCyclesToPlanLayer);
  const Task& task = stage_.tasks[action.task];
  if (action.workload == nullptr) {
    action.queue = workspace_.queues[task.backend].get();
    action.first_operand = operands_.size();
    for (const auto* tensors : {&task.inputs, &task.outputs}) {
      for (const int tensor : *tensors) {
        operands_.push_back(tensor != kNone ? &Handle(tensor) : nullptr);
      }
    }
  }
  WithContext([&] { FitWorkload(action); }, [&] { return NameTask(stage_, action.task); });

  const size_t bytes = action.workload->GetMemoryRequirements().scratch_bytes;
  if (bytes == std::exchange(action.scratch_bytes, bytes)) {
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
  const Task& task = stage_.tasks[action.task];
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
  if (is_debugging_) {
    action.workload->RegisterDebugCallback(std::ref(workspace_.debug_callback));
  }
}

}  // namespace tenon

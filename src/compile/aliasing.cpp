// Two walks over the tasks. The first goes backwards, and has producers write straight into the
// place where their result is wanted. The second goes forwards, and lays each remaining output over
// an input. Either way a slot becomes a view before it has any views of its own, so views never
// nest.
#include "compile/aliasing.h"

#include <algorithm>

#include "base/interruption.h"
#include "tenon/backend/geometry.h"

namespace tenon {
namespace {

/// The task's layer, if it has just one.
const Layer* SoleLayer(const Task& task) {
  return task.step != nullptr && task.step->Layers().size() == 1 ? task.step->Layers()[0] : nullptr;
}

/// The slot through which the task reads `value`, or `kNone`.
int InputSlot(const Task& task, const Value* value) {
  const auto values = task.step->Inputs();
  const auto found = std::ranges::find(values, value);
  return found != values.end() ? task.inputs[found - values.begin()] : kNone;
}

class StoragePlanner {
 public:
  StoragePlanner(const Schedule& schedule, const Plan& plan,
                 const std::vector<std::optional<Strides>>& bound)
      : schedule_(schedule), plan_(plan), bound_(bound) {
    const int end = static_cast<int>(schedule.tasks.size()) + 1;
    for (int index = 0; index < std::ssize(schedule.slots); ++index) {
      const Slot& slot = schedule.slots[index];
      SlotStorage& storage = result_.slots.emplace_back();
      storage.strides = bound[index] ? *bound[index] : DenseStrides(ShapeOf(index));
      storage.lifetime = {slot.kind == Slot::Kind::Written ? slot.tasks.front() + 1 : 0,
                          slot.tasks.empty() ? 0 : slot.tasks.back() + 1};
    }
    for (const int slot : schedule.output_slots) {
      result_.slots[slot].lifetime.last = end;
    }
  }

  StoragePlan Run() && {
    const int count = static_cast<int>(schedule_.tasks.size());
    result_.is_idle.resize(count);
    for (int task = count - 1; task >= 0; --task) {
      CountWork(kCyclesToPlanLayer);
      result_.is_idle[task] = IsEmpty(schedule_.tasks[task]) || PlaceInputs(schedule_.tasks[task]);
    }
    for (int task = 0; task < count; ++task) {
      CountWork(kCyclesToPlanLayer);
      if (!result_.is_idle[task]) {
        result_.is_idle[task] = ViewOutputs(schedule_.tasks[task]);
        Overwrite(task);
      }
    }
    for (int slot = 0; slot < std::ssize(schedule_.slots); ++slot) {
      if (schedule_.slots[slot].kind == Slot::Kind::Imported) {
        int& last = result_.slots[schedule_.slots[slot].source].lifetime.last;
        last = std::max(last, result_.slots[slot].lifetime.last);
      }
    }
    return std::move(result_);
  }

 private:
  const TensorInfo& InfoOf(int slot) const { return plan_.InfoOf(*schedule_.slots[slot].value); }
  const Shape& ShapeOf(int slot) const { return InfoOf(slot).shape; }
  int RootOf(int slot) const {
    return result_.slots[slot].root != kNone ? result_.slots[slot].root : slot;
  }
  bool HasDenseStrides(int slot) const {
    return IsDense(ShapeOf(slot), result_.slots[slot].strides);
  }
  bool IsEmpty(const Task& task) const {
    return std::ranges::all_of(task.outputs,
                               [&](int slot) { return ShapeOf(slot).ElementCount() == 0; });
  }

  /// Whether the slot's place is still open.
  bool IsFree(int index) const {
    const Slot& slot = schedule_.slots[index];
    return slot.kind == Slot::Kind::Written && !slot.is_exported && !bound_[index] &&
           result_.slots[index].root == kNone;
  }

  /// Makes `child` the view that starts `elements` into `parent`, if everyone involved allows it.
  bool Attach(int child, int parent, int64_t elements, Strides strides) {
    if (child == kNone || parent == kNone || !IsFree(child) || ShapeOf(child).ElementCount() == 0) {
      return false;
    }
    const Slot& inner = schedule_.slots[child];
    const Slot& outer = schedule_.slots[parent];
    const size_t offset = result_.slots[parent].offset + elements * SizeOf(InfoOf(parent).type);
    if (IsDense(ShapeOf(child), strides)) {
      strides = DenseStrides(ShapeOf(child));
    }
    if (inner.factory != outer.factory || inner.padded || outer.padded ||
        !inner.factory->SupportsSubTensor(offset) ||
        !TasksAccept(schedule_, plan_, child, strides)) {
      return false;
    }
    SlotStorage& view = result_.slots[child];
    view = {RootOf(parent), offset, strides, view.lifetime};
    Lifetime& whole = result_.slots[view.root].lifetime;
    whole = {std::min(whole.first, view.lifetime.first), std::max(whole.last, view.lifetime.last)};
    return true;
  }

  bool AttachReshaped(int child, int parent) {
    return child != kNone && parent != kNone && HasDenseStrides(parent) &&
           Attach(child, parent, 0, DenseStrides(ShapeOf(child)));
  }

  /// Lays `parts` side by side in `whole`. Returns whether all of them became views.
  bool AttachParts(const std::vector<int>& parts, int whole, int axis) {
    if (whole == kNone || std::ranges::count(parts, kNone) > 0) {
      return false;
    }
    axis += axis < 0 ? ShapeOf(whole).Rank() : 0;
    const Strides strides = result_.slots[whole].strides;
    bool all = true;
    int64_t start = 0;
    for (const int part : parts) {
      const int64_t length = ShapeOf(part)[axis];
      all = (length == 0 || Attach(part, whole, start * strides[axis], strides)) && all;
      start += length;
    }
    return all;
  }

  bool AttachSlice(const Layer& layer, int child, int parent) {
    if (parent == kNone) {
      return false;
    }
    const SliceRange range = ResolveSlice(plan_.OperandsOf(layer, operands_));
    const Strides& strides = result_.slots[parent].strides;
    int64_t start = 0;
    for (int axis = 0; axis < range.shape.Rank(); ++axis) {
      if (range.steps[axis] != 1 && range.shape[axis] > 1) {
        return false;
      }
      start += range.starts[axis] * strides[axis];
    }
    return Attach(child, parent, start, strides);
  }

  /// The backward walk. Returns whether the task is left with nothing to do.
  bool PlaceInputs(const Task& task) {
    const Layer* layer = SoleLayer(task);
    if (layer == nullptr) {
      return false;
    }
    if (const auto* concat = layer->Op().If<ops::Concat>()) {
      return std::ranges::equal(task.step->Inputs(), layer->Inputs()) &&
             AttachParts(task.inputs, task.outputs[0], concat->axis);
    }
    return layer->Op().GetDefinition().is_reshape && !IsFree(task.outputs[0]) &&
           AttachReshaped(InputSlot(task, layer->Input(0)), task.outputs[0]);
  }

  /// The forward walk. Returns whether the task is left with nothing to do.
  bool ViewOutputs(const Task& task) {
    const Layer* layer = SoleLayer(task);
    if (layer == nullptr) {
      return false;
    }
    if (const auto* split = layer->Op().If<ops::Split>()) {
      return AttachParts(task.outputs, InputSlot(task, layer->Input(0)), split->axis);
    }
    if (layer->Op().Is<ops::Slice>()) {
      return AttachSlice(*layer, task.outputs[0], InputSlot(task, layer->Input(0)));
    }
    return layer->Op().GetDefinition().is_reshape &&
           AttachReshaped(task.outputs[0], InputSlot(task, layer->Input(0)));
  }

  /// Whether `input` is the whole of an arena tensor that nothing reads after this task, and that
  /// the task reads only where it may write.
  bool CanOverwrite(int task_index, int input) const {
    const Task& task = schedule_.tasks[task_index];
    const int root = RootOf(input);
    const Slot& owner = schedule_.slots[root];
    const bool in_arena =
        (owner.kind == Slot::Kind::Written || owner.kind == Slot::Kind::Input) && !bound_[root];
    if (!in_arena || owner.is_exported || result_.slots[root].lifetime.last != task_index + 1 ||
        ShapeOf(input) != ShapeOf(task.outputs[0]) ||
        InfoOf(root).ByteSize() != InfoOf(input).ByteSize() ||
        InfoOf(root).ByteSize() != InfoOf(task.outputs[0]).ByteSize()) {
      return false;
    }
    for (int position = 0; position < std::ssize(task.inputs); ++position) {
      const int other = task.inputs[position];
      if (other != kNone && RootOf(other) == root &&
          (other != input || !task.step->CanOverwriteInput(position, plan_))) {
        return false;
      }
    }
    return true;
  }

  void Overwrite(int task_index) {
    const Task& task = schedule_.tasks[task_index];
    const Layer* layer = SoleLayer(task);
    // A concatenation's output may have views already.
    if (task.step == nullptr || (layer != nullptr && layer->Op().Is<ops::Concat>())) {
      return;
    }
    for (const int input : task.inputs) {
      if (input != kNone && IsFree(task.outputs[0]) && CanOverwrite(task_index, input)) {
        AttachReshaped(task.outputs[0], input);
      }
    }
  }

  const Schedule& schedule_;
  const Plan& plan_;
  const std::vector<std::optional<Strides>>& bound_;
  std::vector<const TensorView*> operands_;
  StoragePlan result_;
};

}  // namespace

bool TasksAccept(const Schedule& schedule, const Plan& plan, int slot, const Strides& strides) {
  const Value& value = *schedule.slots[slot].value;
  return IsDense(plan.InfoOf(value).shape, strides) ||
         std::ranges::all_of(schedule.slots[slot].tasks, [&](int task) {
           const Step* step = schedule.tasks[task].step.get();
           const Layer* layer = SoleLayer(schedule.tasks[task]);
           const bool reads_shape_alone = layer != nullptr && value.Producer() != layer &&
                                          !layer->Op().GetDefinition().reads_data;
           return step == nullptr || reads_shape_alone ||
                  step->AcceptsStrides(value, strides, plan);
         });
}

StoragePlan PlanStorage(const Schedule& schedule, const Plan& plan,
                        const std::vector<std::optional<Strides>>& bound) {
  return StoragePlanner(schedule, plan, bound).Run();
}

}  // namespace tenon

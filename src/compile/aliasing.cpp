// Two walks over the tasks. The first goes backwards, and has producers write straight into the
// place where their result is wanted. The second goes forwards, and lays each remaining output over
// an input. Either way a slot becomes a view before it has any views of its own, so views never
// nest.
#include "compile/aliasing.h"

#include <algorithm>
#include <utility>

#include "base/interruption.h"
#include "tenon/backend/geometry.h"

namespace tenon {

bool TasksAccept(const Schedule& schedule, const Shapes& shapes, int slot, const Strides& strides) {
  const Value& value = *schedule.slots[slot].value;
  return IsDense(shapes.InfoOf(value).shape, strides) ||
         std::ranges::all_of(schedule.slots[slot].tasks, [&](int task) {
           const Step* step = schedule.tasks[task].step.get();
           const Layer* layer = schedule.tasks[task].SoleLayer();
           const bool reads_shape_alone = layer != nullptr && value.Producer() != layer &&
                                          !layer->Op().GetDefinition().reads_data;
           return step == nullptr || reads_shape_alone ||
                  step->AcceptsStrides(value, strides, shapes);
         });
}

Aliasing::Aliasing(const Schedule& schedule, const Shapes& shapes,
                   const std::vector<std::optional<Strides>>& bound)
    : schedule_(schedule),
      shapes_(shapes),
      is_idle_(schedule.tasks.size()),
      makes_views_(schedule.tasks.size()) {
  const auto count = static_cast<int>(schedule.tasks.size());
  slots_.reserve(schedule.slots.size());
  for (int index = 0; index < std::ssize(schedule.slots); ++index) {
    const Slot& slot = schedule.slots[index];
    slots_.push_back({.root = index,
                      .strides = bound[index] ? *bound[index] : DenseStrides(ShapeOf(index)),
                      .lifetime = {slot.kind == Slot::Kind::Written ? slot.tasks.front() + 1 : 0,
                                   slot.tasks.empty() ? 0 : slot.tasks.back() + 1},
                      .is_bound = bound[index].has_value()});
  }
  for (const int slot : schedule.output_slots) {
    slots_[slot].lifetime.last = count + 1;
  }
  for (int task = count - 1; task >= 0; --task) {
    CountWork(kCyclesToPlanLayer);
    is_idle_[task] = IsEmpty(schedule.tasks[task]) || Decide(&Aliasing::PlaceInputs, task);
  }
  for (int task = 0; task < count; ++task) {
    CountWork(kCyclesToPlanLayer);
    if (!is_idle_[task]) {
      is_idle_[task] = Decide(&Aliasing::ViewOutputs, task);
      Decide(&Aliasing::Overwrite, task);
    }
  }
  for (int slot = 0; slot < std::ssize(slots_); ++slot) {
    if (schedule.slots[slot].kind == Slot::Kind::Imported) {
      int& last = slots_[schedule.slots[slot].source].lifetime.last;
      last = std::max(last, slots_[slot].lifetime.last);
    }
    if (const int root = slots_[slot].root; root != slot) {
      slots_[slot].next_view = std::exchange(slots_[root].next_view, slot);
    }
  }
}

bool Aliasing::Decide(Rule rule, int task) {
  const size_t first_view = views_.size();
  const bool is_idle = (this->*rule)(task);
  if (views_.size() > first_view) {
    decisions_.push_back({rule, task, first_view, views_.size(), is_idle});
    makes_views_[task] = true;
  }
  return is_idle;
}

bool Aliasing::Repeat(const Decision& decision) {
  repeated_ =
      std::span(views_).subspan(decision.first_view, decision.end_view - decision.first_view);
  for (const View& view : *repeated_) {
    slots_[view.slot].root = view.slot;
  }
  const bool holds = (this->*decision.rule)(decision.task) == decision.is_idle;
  return std::exchange(repeated_, std::nullopt)->empty() && holds;
}

bool Aliasing::Resize(IndexSet& changed_slots, const IndexSet& changed_tasks) {
  bool meets_views =
      std::ranges::any_of(changed_tasks, [&](int task) { return makes_views_[task]; });
  for (const int slot : changed_slots) {
    SlotStorage& storage = slots_[slot];
    if (!storage.is_bound) {
      storage.strides = DenseStrides(ShapeOf(slot));
    }
    meets_views = meets_views || storage.root != slot || storage.next_view != kNone;
  }
  if (!meets_views) {
    return true;
  }
  for (const Decision& decision : decisions_) {
    const auto views =
        std::span(views_).subspan(decision.first_view, decision.end_view - decision.first_view);
    const auto has_moved = [&](const View& view) { return changed_slots.Has(view.parent); };
    if (!changed_tasks.Has(decision.task) && std::ranges::none_of(views, has_moved)) {
      continue;
    }
    if (!Repeat(decision)) {
      return false;
    }
    for (const View& view : views) {
      changed_slots.Add(view.slot);
    }
  }
  return true;
}

bool Aliasing::HasDenseStrides(int slot) const {
  return IsDense(ShapeOf(slot), slots_[slot].strides);
}

bool Aliasing::IsEmpty(const Task& task) const {
  return std::ranges::all_of(task.outputs,
                             [&](int slot) { return ShapeOf(slot).ElementCount() == 0; });
}

bool Aliasing::IsFree(int index) const {
  const Slot& slot = schedule_.slots[index];
  return slot.kind == Slot::Kind::Written && !slot.is_exported && !slots_[index].is_bound &&
         slots_[index].root == index;
}

bool Aliasing::Attach(int child, int parent, int64_t elements, Strides strides) {
  if (child == kNone || parent == kNone || !IsFree(child) || ShapeOf(child).ElementCount() == 0 ||
      (repeated_ && (repeated_->empty() || repeated_->front() != View{child, parent}))) {
    return false;
  }
  const Slot& inner = schedule_.slots[child];
  const Slot& outer = schedule_.slots[parent];
  const size_t offset = slots_[parent].offset + elements * SizeOf(InfoOf(parent).type);
  if (IsDense(ShapeOf(child), strides)) {
    strides = DenseStrides(ShapeOf(child));
  }
  if (inner.factory != outer.factory || inner.padded || outer.padded ||
      !inner.factory->SupportsSubTensor(offset) ||
      !TasksAccept(schedule_, shapes_, child, strides)) {
    return false;
  }
  SlotStorage& view = slots_[child];
  view.root = slots_[parent].root;
  view.offset = offset;
  view.strides = strides;
  if (repeated_) {
    repeated_ = repeated_->subspan(1);
    return true;
  }
  views_.push_back({child, parent});
  Lifetime& whole = slots_[view.root].lifetime;
  whole = {std::min(whole.first, view.lifetime.first), std::max(whole.last, view.lifetime.last)};
  return true;
}

bool Aliasing::AttachReshaped(int child, int parent) {
  return child != kNone && parent != kNone && HasDenseStrides(parent) &&
         Attach(child, parent, 0, DenseStrides(ShapeOf(child)));
}

bool Aliasing::AttachParts(const std::vector<int>& parts, int whole, int axis) {
  if (whole == kNone || std::ranges::count(parts, kNone) > 0) {
    return false;
  }
  axis += axis < 0 ? ShapeOf(whole).Rank() : 0;
  const Strides strides = slots_[whole].strides;
  bool all = true;
  int64_t start = 0;
  for (const int part : parts) {
    const int64_t length = ShapeOf(part)[axis];
    all = (length == 0 || Attach(part, whole, start * strides[axis], strides)) && all;
    start += length;
  }
  return all;
}

bool Aliasing::AttachSlice(const Layer& layer, int child, int parent) {
  if (parent == kNone) {
    return false;
  }
  const SliceRange range = ResolveSlice(shapes_.OperandsOf(layer, operands_));
  const Strides& strides = slots_[parent].strides;
  int64_t start = 0;
  for (int axis = 0; axis < range.shape.Rank(); ++axis) {
    if (range.steps[axis] != 1 && range.shape[axis] > 1) {
      return false;
    }
    start += range.starts[axis] * strides[axis];
  }
  return Attach(child, parent, start, strides);
}

bool Aliasing::PlaceInputs(int task_index) {
  const Task& task = schedule_.tasks[task_index];
  const Layer* layer = task.SoleLayer();
  if (layer == nullptr) {
    return false;
  }
  if (const auto* concat = layer->Op().If<ops::Concat>()) {
    // Behind an input that grows, a part would move in every run, and its writer with it.
    const Layer* source = layer->Input(0)->Producer();
    const Shape& first = layer->Input(0)->Info().shape;
    const bool may_grow =
        source != nullptr && source->Op().Is<ops::Input>() &&
        (!first.HasRank() ||
         first[concat->axis + (concat->axis < 0 ? first.Rank() : 0)] == Shape::kUnknown);
    return !may_grow && std::ranges::equal(task.step->Inputs(), layer->Inputs()) &&
           AttachParts(task.inputs, task.outputs[0], concat->axis);
  }
  return layer->Op().GetDefinition().is_reshape && !IsFree(task.outputs[0]) &&
         AttachReshaped(task.SlotOf(layer->Input(0)), task.outputs[0]);
}

bool Aliasing::ViewOutputs(int task_index) {
  const Task& task = schedule_.tasks[task_index];
  const Layer* layer = task.SoleLayer();
  if (layer == nullptr) {
    return false;
  }
  if (const auto* split = layer->Op().If<ops::Split>()) {
    return AttachParts(task.outputs, task.SlotOf(layer->Input(0)), split->axis);
  }
  if (layer->Op().Is<ops::Slice>()) {
    return AttachSlice(*layer, task.outputs[0], task.SlotOf(layer->Input(0)));
  }
  return layer->Op().GetDefinition().is_reshape &&
         AttachReshaped(task.outputs[0], task.SlotOf(layer->Input(0)));
}

bool Aliasing::CanOverwrite(int task_index, int input) const {
  const Task& task = schedule_.tasks[task_index];
  const int root = slots_[input].root;
  const Slot& owner = schedule_.slots[root];
  const bool in_arena = (owner.kind == Slot::Kind::Written || owner.kind == Slot::Kind::Input) &&
                        !slots_[root].is_bound;
  // Once overwritten, the tensor lives as long as the output. No shape changes who reads it.
  const bool is_last_use = repeated_ || slots_[root].lifetime.last == task_index + 1;
  if (!in_arena || owner.is_exported || !is_last_use ||
      ShapeOf(input) != ShapeOf(task.outputs[0]) ||
      InfoOf(root).ByteSize() != InfoOf(input).ByteSize() ||
      InfoOf(root).ByteSize() != InfoOf(task.outputs[0]).ByteSize()) {
    return false;
  }
  for (int position = 0; position < std::ssize(task.inputs); ++position) {
    const int other = task.inputs[position];
    if (other != kNone && slots_[other].root == root &&
        (other != input || !task.step->CanOverwriteInput(position, shapes_))) {
      return false;
    }
  }
  return true;
}

bool Aliasing::Overwrite(int task_index) {
  const Task& task = schedule_.tasks[task_index];
  const Layer* layer = task.SoleLayer();
  // A concatenation's output may have views already.
  if (task.step != nullptr && (layer == nullptr || !layer->Op().Is<ops::Concat>())) {
    for (const int input : task.inputs) {
      if (input != kNone && IsFree(task.outputs[0]) && CanOverwrite(task_index, input)) {
        AttachReshaped(task.outputs[0], input);
      }
    }
  }
  return false;
}

}  // namespace tenon

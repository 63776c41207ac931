// Two walks over the tasks. The first goes backwards, and has producers write straight into the
// place where their result is wanted. The second goes forwards, and lays each remaining output over
// an input. Either way a tensor becomes a view before it has any views of its own, so views never
// nest.
#include "compile/aliasing.h"

#include <algorithm>
#include <utility>

#include "base/interruption.h"
#include "graph/dispatch.h"
#include "tenon/backend/geometry.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

/// Whether nothing but its shape rule, which every plan applies, can make the layer fail.
bool TakesAnyValues(const Layer* layer) {
  return layer->Op().GetDefinition().is_reshape ||
         (IsFloat(layer->Output()->Info().type) &&
          IsOneOf<ops::MatMul, ops::Convolution, ops::Unary, ops::Clamp, ops::Binary, ops::Split,
                  ops::Slice, ops::Concat, ops::Transpose, ops::Expand>(layer->Op()));
}

/// The strides under which `to` has the elements of `from`, in their order and where they lie.
/// There are none if an axis of `to` would span a gap. Both have the same elements, and some.
std::optional<Strides> ReshapedStrides(const Shape& from, const Strides& strides, const Shape& to) {
  Strides result{};
  int next = from.Rank() - 1;
  // Of the evenly spaced run that the last axes of `from` make, what `to` has yet to take.
  int64_t stride = 1;
  int64_t count = 1;
  for (int axis = to.Rank() - 1; axis >= 0; --axis) {
    for (; count % to[axis] != 0; count *= from[next--]) {
      if (count == 1) {
        stride = strides[next];
      } else if (from[next] != 1 && strides[next] != stride * count) {
        return std::nullopt;
      }
    }
    result[axis] = stride;
    stride *= to[axis];
    count /= to[axis];
  }
  return result;
}

}  // namespace

bool TasksAccept(const Stage& stage, const Shapes& shapes, int tensor, const Strides& strides) {
  const Value& value = *stage.tensors[tensor].value;
  return IsDense(shapes.InfoOf(value).shape, strides) ||
         std::ranges::all_of(stage.tensors[tensor].tasks, [&](int task) {
           const Step* step = stage.tasks[task].step.get();
           const Layer* layer = stage.tasks[task].SoleLayer();
           const bool reads_shape_alone = layer != nullptr && value.Producer() != layer &&
                                          !layer->Op().GetDefinition().reads_data;
           return step == nullptr || reads_shape_alone ||
                  step->AcceptsStrides(value, strides, shapes);
         });
}

Aliasing::Aliasing(const Stage& stage, const Shapes& shapes,
                   const std::vector<std::optional<Strides>>& bound)
    : stage_(stage),
      shapes_(shapes),
      is_idle_(stage.tasks.size()),
      makes_views_(stage.tasks.size()) {
  const auto count = static_cast<int>(stage.tasks.size());
  tensors_.reserve(stage.tensors.size());
  for (int index = 0; index < std::ssize(stage.tensors); ++index) {
    const StageTensor& tensor = stage.tensors[index];
    tensors_.push_back(
        {.root = index,
         .strides = bound[index] ? *bound[index] : DenseStrides(ShapeOf(index)),
         .lifetime = {tensor.kind == StageTensor::Kind::Written ? tensor.tasks.front() + 1 : 0,
                      tensor.tasks.empty() ? 0 : tensor.tasks.back() + 1},
         .is_bound = bound[index].has_value()});
  }
  for (const BoundaryTensor& output : stage.Outputs()) {
    tensors_[output.tensor].lifetime.last = count + 1;
  }
  std::vector<bool> is_needless(count);
  for (int task = count - 1; task >= 0; --task) {
    CountWork(kCyclesToPlanLayer);
    is_needless[task] = IsNeedless(task, is_needless);
    is_idle_[task] =
        is_needless[task] || IsEmpty(stage.tasks[task]) || Decide(&Aliasing::PlaceInputs, task);
  }
  for (int task = 0; task < count; ++task) {
    CountWork(kCyclesToPlanLayer);
    if (!is_idle_[task]) {
      is_idle_[task] = Decide(&Aliasing::ViewOutputs, task);
      Decide(&Aliasing::Overwrite, task);
    }
  }
  for (int tensor = 0; tensor < std::ssize(tensors_); ++tensor) {
    if (stage.tensors[tensor].kind == StageTensor::Kind::Imported) {
      int& last = tensors_[stage.tensors[tensor].source].lifetime.last;
      last = std::max(last, tensors_[tensor].lifetime.last);
    }
    if (const int root = tensors_[tensor].root; root != tensor) {
      tensors_[tensor].next_view = std::exchange(tensors_[root].next_view, tensor);
    }
  }
}

bool Aliasing::Decide(Rule rule, int task) {
  const size_t first_view = views_.size();
  const bool is_idle = (this->*rule)(task);
  if (views_.size() > first_view) {
    decisions_.push_back({rule, task, first_view, views_.size() - first_view, is_idle});
    makes_views_[task] = true;
  }
  return is_idle;
}

bool Aliasing::Repeat(const Decision& decision, std::span<const View> views) {
  repeated_ = views;
  for (const View& view : views) {
    tensors_[view.tensor].root = view.tensor;
  }
  const bool holds = (this->*decision.rule)(decision.task) == decision.is_idle;
  return std::exchange(repeated_, std::nullopt)->empty() && holds;
}

bool Aliasing::Resize(IndexSet& changed_tensors, const IndexSet& changed_tasks) {
  bool meets_views =
      std::ranges::any_of(changed_tasks, [&](int task) { return makes_views_[task]; });
  for (const int tensor : changed_tensors) {
    Storage& storage = tensors_[tensor];
    if (!storage.is_bound) {
      storage.strides = DenseStrides(ShapeOf(tensor));
    }
    meets_views = meets_views || storage.root != tensor || storage.next_view != kNone;
  }
  if (!meets_views) {
    return true;
  }
  for (const Decision& decision : decisions_) {
    const auto views = std::span(views_).subspan(decision.first_view, decision.view_count);
    const auto has_moved = [&](const View& view) { return changed_tensors.Has(view.parent); };
    if (!changed_tasks.Has(decision.task) && std::ranges::none_of(views, has_moved)) {
      continue;
    }
    if (!Repeat(decision, views)) {
      return false;
    }
    for (const View& view : views) {
      changed_tensors.Add(view.tensor);
    }
  }
  return true;
}

bool Aliasing::IsEmpty(const Task& task) const {
  return std::ranges::all_of(task.outputs,
                             [&](int tensor) { return ShapeOf(tensor).ElementCount() == 0; });
}

bool Aliasing::IsNeedless(int task_index, const std::vector<bool>& is_needless) const {
  const Task& task = stage_.tasks[task_index];
  const auto ignores_data = [&](int reader) {
    const Layer* layer = stage_.tasks[reader].SoleLayer();
    return reader == task_index || is_needless[reader] ||
           (layer != nullptr && !layer->Op().GetDefinition().reads_data);
  };
  const auto is_unread = [&](int tensor) {
    const bool leaves_stage = tensors_[tensor].lifetime.last > std::ssize(stage_.tasks);
    return !leaves_stage && !stage_.tensors[tensor].is_exported &&
           std::ranges::all_of(stage_.tensors[tensor].tasks, ignores_data);
  };
  return task.step != nullptr && std::ranges::all_of(task.outputs, is_unread) &&
         std::ranges::all_of(task.step->Layers(), TakesAnyValues);
}

bool Aliasing::IsFree(int index) const {
  const StageTensor& tensor = stage_.tensors[index];
  return tensor.kind == StageTensor::Kind::Written && !tensor.is_exported &&
         !tensors_[index].is_bound && tensors_[index].root == index;
}

bool Aliasing::Attach(int child, int parent, int64_t elements, Strides strides) {
  if (child == kNone || parent == kNone || !IsFree(child) || ShapeOf(child).ElementCount() == 0 ||
      (repeated_ && (repeated_->empty() || repeated_->front() != View{child, parent}))) {
    return false;
  }
  const StageTensor& inner = stage_.tensors[child];
  const StageTensor& outer = stage_.tensors[parent];
  const size_t offset = tensors_[parent].offset + elements * SizeOf(InfoOf(parent).type);
  if (IsDense(ShapeOf(child), strides)) {
    strides = DenseStrides(ShapeOf(child));
  }
  if (inner.factory != outer.factory || inner.padded || outer.padded ||
      !inner.factory->SupportsSubTensor(offset) || !TasksAccept(stage_, shapes_, child, strides)) {
    return false;
  }
  Storage& view = tensors_[child];
  view.root = tensors_[parent].root;
  view.offset = offset;
  view.strides = strides;
  if (repeated_) {
    repeated_ = repeated_->subspan(1);
    return true;
  }
  views_.push_back({child, parent});
  Lifetime& whole = tensors_[view.root].lifetime;
  whole = {std::min(whole.first, view.lifetime.first), std::max(whole.last, view.lifetime.last)};
  return true;
}

bool Aliasing::AttachReshaped(int child, int parent) {
  return child != kNone && parent != kNone && IsDense(ShapeOf(parent), tensors_[parent].strides) &&
         Attach(child, parent, 0, DenseStrides(ShapeOf(child)));
}

bool Aliasing::AttachReshapedWithGaps(int child, int parent) {
  if (child == kNone || parent == kNone || ShapeOf(child).ElementCount() == 0) {
    return false;
  }
  const auto strides = ReshapedStrides(ShapeOf(parent), tensors_[parent].strides, ShapeOf(child));
  return strides && Attach(child, parent, 0, *strides);
}

bool Aliasing::AttachParts(const std::vector<int>& parts, int whole, int axis) {
  if (whole == kNone || std::ranges::count(parts, kNone) > 0) {
    return false;
  }
  axis += axis < 0 ? ShapeOf(whole).Rank() : 0;
  const Strides strides = tensors_[whole].strides;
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
  Strides strides = tensors_[parent].strides;
  int64_t start = 0;
  for (int axis = 0; axis < range.shape.Rank(); ++axis) {
    // Steps along the last axis would leave readers no run to work on.
    const int64_t step = range.shape[axis] > 1 ? range.steps[axis] : 1;
    if (step < 0 || (step > 1 && strides[axis] == 1)) {
      return false;
    }
    start += range.starts[axis] * strides[axis];
    strides[axis] *= step;
  }
  return Attach(child, parent, start, strides);
}

bool Aliasing::PlaceInputs(int task_index) {
  const Task& task = stage_.tasks[task_index];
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
         AttachReshaped(task.TensorOf(layer->Input(0)), task.outputs[0]);
}

bool Aliasing::ViewOutputs(int task_index) {
  const Task& task = stage_.tasks[task_index];
  const Layer* layer = task.SoleLayer();
  if (layer == nullptr) {
    return false;
  }
  if (const auto* split = layer->Op().If<ops::Split>()) {
    return AttachParts(task.outputs, task.TensorOf(layer->Input(0)), split->axis);
  }
  if (layer->Op().Is<ops::Slice>()) {
    return AttachSlice(*layer, task.outputs[0], task.TensorOf(layer->Input(0)));
  }
  return layer->Op().GetDefinition().is_reshape &&
         AttachReshapedWithGaps(task.outputs[0], task.TensorOf(layer->Input(0)));
}

bool Aliasing::CanOverwrite(int task_index, int input) const {
  const Task& task = stage_.tasks[task_index];
  const int root = tensors_[input].root;
  const StageTensor& owner = stage_.tensors[root];
  const bool in_arena =
      (owner.kind == StageTensor::Kind::Written || owner.kind == StageTensor::Kind::Input) &&
      !tensors_[root].is_bound;
  // Once overwritten, the tensor lives as long as the output. No shape changes who reads it.
  const bool is_last_use = repeated_ || tensors_[root].lifetime.last == task_index + 1;
  if (!in_arena || owner.is_exported || !is_last_use ||
      ShapeOf(input) != ShapeOf(task.outputs[0]) ||
      InfoOf(root).ByteSize() != InfoOf(input).ByteSize() ||
      InfoOf(root).ByteSize() != InfoOf(task.outputs[0]).ByteSize()) {
    return false;
  }
  for (int position = 0; position < std::ssize(task.inputs); ++position) {
    const int other = task.inputs[position];
    if (other != kNone && tensors_[other].root == root &&
        (other != input || !task.step->CanOverwriteInput(position, shapes_))) {
      return false;
    }
  }
  return true;
}

bool Aliasing::Overwrite(int task_index) {
  const Task& task = stage_.tasks[task_index];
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

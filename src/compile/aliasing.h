// Which tensors share memory: reshapes, slices and splits as views of their input, the parts of a
// concatenation as views of its output, and outputs written over an input that is needed no more.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/index_set.h"
#include "compile/shapes.h"

namespace tenon {

struct Storage {
  /// The tensor that this one is a view of, which is itself no view; or this one.
  int root = kNone;
  /// A root and its views make a list.
  int next_view = kNone;
  size_t offset = 0;
  Strides strides{};
  /// For a root, over all its views. Inputs are copied in at time 0, task k runs at time k + 1, and
  /// outputs are copied out after the last.
  Lifetime lifetime;
  /// It lies in a variable's memory.
  bool is_bound = false;
  /// What it spans of that, once it has been resized.
  size_t bound_bytes = 0;
};

/// Whether every task that uses `tensor` can do so with these strides.
bool TasksAccept(const Stage& stage, const Shapes& shapes, int tensor, const Strides& strides);

class Aliasing {
 public:
  /// `bound` has, by tensor, the strides of those that lie in a variable's memory.
  Aliasing(const Stage& stage, const Shapes& shapes,
           const std::vector<std::optional<Strides>>& bound);

  const Storage& operator[](int tensor) const { return tensors_[tensor]; }
  /// Whether the task has nothing to do, as its outputs are views, are empty, or only lend their
  /// shapes.
  bool IsIdle(int task) const { return is_idle_[task]; }

  void SetBound(int tensor, const Strides& strides, size_t bytes) {
    tensors_[tensor].strides = strides;
    tensors_[tensor].bound_bytes = bytes;
  }
  /// Keeps the same views for new shapes, and adds those that move to `changed_tensors`. Returns
  /// false, and is then of no use, if one of them can be a view no longer.
  bool Resize(IndexSet& changed_tensors, const IndexSet& changed_tasks);

 private:
  struct View {
    int tensor;
    int parent;
    bool operator==(const View&) const = default;
  };
  /// Makes what views it can of a task's tensors. Returns whether that leaves the task idle.
  using Rule = bool (Aliasing::*)(int task);
  /// A rule that made some of `views_`.
  struct Decision {
    Rule rule;
    int task;
    size_t first_view;
    size_t view_count;
    bool is_idle;
  };

  bool Decide(Rule rule, int task);
  /// Whether the rule still makes the same views.
  bool Repeat(const Decision& decision, std::span<const View> views);

  // The rules: one for the backward walk, and two for the forward one.
  bool PlaceInputs(int task_index);
  bool ViewOutputs(int task_index);
  bool Overwrite(int task_index);

  /// Makes `child` the view that starts `elements` into `parent`, if everyone involved allows it.
  bool Attach(int child, int parent, int64_t elements, Strides strides);
  bool AttachReshaped(int child, int parent);
  /// The same for a parent that may have gaps, as a part of a tensor has.
  bool AttachReshapedWithGaps(int child, int parent);
  /// Lays `parts` side by side in `whole`. Returns whether all of them became views.
  bool AttachParts(const std::vector<int>& parts, int whole, int axis);
  bool AttachSlice(const Layer& layer, int child, int parent);

  const TensorInfo& InfoOf(int tensor) const {
    return shapes_.InfoOf(stage_.tensors[tensor].value_id);
  }
  const Shape& ShapeOf(int tensor) const { return InfoOf(tensor).shape; }
  bool IsEmpty(const Task& task) const;
  /// Whether a run would be the same without the task. `is_needless` has the answers for later
  /// ones.
  bool IsNeedless(int task_index, const std::vector<bool>& is_needless) const;
  /// Whether the tensor's place is still open.
  bool IsFree(int index) const;
  /// Whether `input` is the whole of an arena tensor that nothing reads after this task, and that
  /// the task reads only where it may write.
  bool CanOverwrite(int task_index, int input) const;

  const Stage& stage_;
  const Shapes& shapes_;
  std::vector<Storage> tensors_;
  /// By task.
  std::vector<bool> is_idle_;
  std::vector<bool> makes_views_;
  std::vector<View> views_;
  std::vector<Decision> decisions_;
  /// While a decision is repeated, the views that it has yet to make. It may make no others.
  std::optional<std::span<const View>> repeated_;
  std::vector<const TensorView*> operands_;
};

}  // namespace tenon

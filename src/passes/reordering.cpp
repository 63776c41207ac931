#include "passes/reordering.h"

#include <algorithm>

#include "graph/constant_propagation.h"
#include "graph/dispatch.h"
#include "ops/axes.h"
#include "passes/match.h"
#include "tenon/backend/geometry.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

using Result = std::optional<Reordering>;

int MovedAxis(int64_t axis, const Permutation& permutation) {
  return permutation[NormalizeAxis(axis, std::ssize(permutation))];
}

bool LeavesLastAxis(int64_t axis, const Permutation& permutation) {
  const int last = static_cast<int>(permutation.size()) - 1;
  return NormalizeAxis(axis, last + 1) == last && permutation[last] != last;
}

/// The transpose that is left when some of its result's axes are reduced away.
Permutation WithoutAxes(const Permutation& permutation, AxisSet removed) {
  Permutation kept;
  for (int axis = 0; axis < std::ssize(permutation); ++axis) {
    if (!removed[axis]) {
      kept.push_back(permutation[axis]);
    }
  }
  Permutation renumbered = kept;
  for (int& axis : renumbered) {
    axis = std::ranges::count_if(kept, [axis](int other) { return other < axis; });
  }
  return renumbered;
}

/// With one scale and one zero point, the order of axes makes no difference.
bool QuantizesUniformly(const Layer& layer) {
  return IsOneOf<ops::QuantizeLinear, ops::DequantizeLinear>(layer.Op()) &&
         std::ranges::all_of(layer.Inputs().subspan(1), [](const Value* input) {
           return input == nullptr || input->Info().shape == Shape();
         });
}

/// For an operator that works along its `axis`.
template <class Descriptor>
Result Reordered(Descriptor op, const Layer& /*layer*/, const Permutation& permutation) {
  const bool leaves_last_axis =
      std::same_as<Descriptor, ops::Softmax> && LeavesLastAxis(op.axis, permutation);
  op.axis = MovedAxis(op.axis, permutation);
  return Reordering{.op = op, .output = permutation, .leaves_last_axis = leaves_last_axis};
}

Result Reordered(ops::ArgReduce op, const Layer& /*layer*/, const Permutation& permutation) {
  const int axis = NormalizeAxis(op.axis, std::ssize(permutation));
  op.axis = permutation[axis];
  return Reordering{
      .op = op,
      .output = op.keep_axis ? permutation : WithoutAxes(permutation, AxisSet().set(axis)),
      .leaves_last_axis = LeavesLastAxis(axis, permutation)};
}

Result Reordered(const ops::Reduce& reduce, const Layer& layer, const Permutation& permutation) {
  const std::optional<AxisSet> axes = ResolveReducedAxes(reduce, StaticOperands(layer).Get());
  if (!axes) {
    return std::nullopt;
  }
  Reordering result{reduce, reduce.keep_axes ? permutation : WithoutAxes(permutation, *axes), 1};
  for (int axis = 0; axis < std::ssize(permutation); ++axis) {
    if ((*axes)[axis]) {
      result.axes.push_back(permutation[axis]);
      result.leaves_last_axis = axes->count() == 1 && LeavesLastAxis(axis, permutation);
    }
  }
  std::ranges::sort(result.axes);
  return result;
}

/// For `Slice` and `Pad`, whose input 3 lists the axes: by default the first `default_count`.
Result ReorderListedAxes(const Layer& layer, const Permutation& permutation,
                         int64_t default_count) {
  constexpr int kAxesSlot = 3;
  const auto axes = ListedAxes(StaticOperands(layer).Get(), kAxesSlot, layer.Input(0)->Info().shape,
                               default_count);
  if (!axes) {
    return std::nullopt;
  }
  Reordering result{layer.Op(), permutation, kAxesSlot};
  for (const int axis : *axes) {
    result.axes.push_back(permutation[axis]);
  }
  return result;
}

Result Reordered(ops::Slice /*op*/, const Layer& layer, const Permutation& permutation) {
  const TensorView starts(nullptr, layer.Input(1)->Info());
  return ReorderListedAxes(layer, permutation, IntegerList(starts, "the starts").Length());
}

Result Reordered(ops::Pad /*op*/, const Layer& layer, const Permutation& permutation) {
  return ReorderListedAxes(layer, permutation, std::ssize(permutation));
}

bool KeepsOrderOfResizedAxes(const Layer& layer, const Permutation& permutation) {
  if (!match::HasConstantShapeOperands(layer)) {
    return false;
  }
  const ResizeGeometry geometry =
      ResolveResize(layer.Op().As<ops::Resize>(), StaticOperands(layer).Get());
  std::vector<int> resized;
  for (int axis = 0; axis < std::ssize(permutation); ++axis) {
    if (!geometry.axes[axis].IsUnchanged()) {
      resized.push_back(permutation[axis]);
    }
  }
  return std::ranges::is_sorted(resized);
}

Result Reordered(ops::Resize resize, const Layer& layer, const Permutation& permutation) {
  // The order in which axes are interpolated can move an integer result by a step.
  if (resize.interpolation != ops::Interpolation::Nearest &&
      !IsFloat(layer.Output()->Info().type) && !KeepsOrderOfResizedAxes(layer, permutation)) {
    return std::nullopt;
  }
  if (resize.axes.empty()) {
    resize.axes = IdentityPermutation(std::ssize(permutation));
  }
  for (int& axis : resize.axes) {
    axis = MovedAxis(axis, permutation);
  }
  return Reordering{resize, permutation};
}

bool CanMoveAxes(const Value* value) {
  return value != nullptr && value->Info().shape.HasRank() &&
         !value->Info().quantization.IsPerAxis();
}

}  // namespace

std::span<const Value* const> DataInputs(const Layer& layer) {
  const bool all = IsOneOf<ops::Binary, ops::Compare, ops::Select, ops::Concat>(layer.Op());
  return all || layer.Inputs().empty() ? layer.Inputs() : layer.Inputs().first(1);
}

int DataRank(const Layer& layer) {
  int rank = 0;
  for (const Value* input : DataInputs(layer)) {
    rank = std::max(rank, input != nullptr ? input->Info().shape.Rank() : 0);
  }
  return rank;
}

std::optional<Reordering> Reorder(const Layer& layer, const Permutation& permutation) {
  using namespace ops;
  if (!std::ranges::all_of(DataInputs(layer), CanMoveAxes) ||
      !std::ranges::all_of(layer.Outputs(), CanMoveAxes)) {
    return std::nullopt;
  }
  if (IsOneOf<Unary, Clamp, Binary, Compare, Select, Cast, Quantize, Dequantize, Reinterpret>(
          layer.Op()) ||
      QuantizesUniformly(layer)) {
    return Reordering{layer.Op(), permutation};
  }
  return VisitDescriptor<Result, Concat, Split, Softmax, ArgReduce, Reduce, Slice, Pad, Resize>(
      layer.Op(), [&](const auto& op) { return Reordered(op, layer, permutation); });
}

}  // namespace tenon

#include "passes/reordering.h"

#include <algorithm>

#include "graph/constant_propagation.h"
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

Result ReorderElementwise(const Layer& layer, const Permutation& permutation) {
  return Reordering{layer.Op(), permutation};
}

/// With one scale and one zero point, the order of axes makes no difference.
Result ReorderLinearQuantization(const Layer& layer, const Permutation& permutation) {
  const bool is_uniform = std::ranges::all_of(layer.Inputs().subspan(1), [](const Value* input) {
    return input == nullptr || input->Info().shape == Shape();
  });
  return is_uniform ? ReorderElementwise(layer, permutation) : std::nullopt;
}

template <class Descriptor>
Result ReorderAlongAxis(const Layer& layer, const Permutation& permutation) {
  Descriptor descriptor = layer.Op().As<Descriptor>();
  descriptor.axis = MovedAxis(descriptor.axis, permutation);
  return Reordering{descriptor, permutation};
}

Result ReorderSoftmax(const Layer& layer, const Permutation& permutation) {
  Result result = ReorderAlongAxis<ops::Softmax>(layer, permutation);
  result->leaves_last_axis = LeavesLastAxis(layer.Op().As<ops::Softmax>().axis, permutation);
  return result;
}

Result ReorderArgReduce(const Layer& layer, const Permutation& permutation) {
  const auto& reduce = layer.Op().As<ops::ArgReduce>();
  Result result = ReorderAlongAxis<ops::ArgReduce>(layer, permutation);
  result->leaves_last_axis = LeavesLastAxis(reduce.axis, permutation);
  if (!reduce.keep_axis) {
    const int axis = NormalizeAxis(reduce.axis, std::ssize(permutation));
    result->output = WithoutAxes(permutation, AxisSet().set(axis));
  }
  return result;
}

Result ReorderReduce(const Layer& layer, const Permutation& permutation) {
  ops::Reduce reduce = layer.Op().As<ops::Reduce>();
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
  const int rank = static_cast<int>(permutation.size());
  const StaticOperands operands(layer);
  AxisList axes;
  if (operands.Get().Has(kAxesSlot)) {
    const IntegerList listed(operands.Get()[kAxesSlot], "the axes");
    if (!listed.IsKnown()) {
      return std::nullopt;
    }
    axes = AxisList(listed, rank);
  } else if (default_count == Shape::kUnknown) {
    return std::nullopt;
  } else {
    axes = AxisList::First(default_count, rank);
  }
  Reordering result{layer.Op(), permutation, kAxesSlot};
  for (int index = 0; index < axes.Count(); ++index) {
    result.axes.push_back(permutation[axes[index]]);
  }
  return result;
}

Result ReorderSlice(const Layer& layer, const Permutation& permutation) {
  const TensorView starts(nullptr, layer.Input(1)->Info());
  return ReorderListedAxes(layer, permutation, IntegerList(starts, "the starts").Length());
}

Result ReorderPad(const Layer& layer, const Permutation& permutation) {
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

Result ReorderResize(const Layer& layer, const Permutation& permutation) {
  ops::Resize resize = layer.Op().As<ops::Resize>();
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

struct Rule {
  const OperatorDefinition& (*definition)();
  Result (*reorder)(const Layer& layer, const Permutation& permutation);
};

constexpr auto kRules = std::to_array<Rule>({
    {ops::Unary::Definition, ReorderElementwise},
    {ops::Clamp::Definition, ReorderElementwise},
    {ops::Binary::Definition, ReorderElementwise},
    {ops::Compare::Definition, ReorderElementwise},
    {ops::Select::Definition, ReorderElementwise},
    {ops::Cast::Definition, ReorderElementwise},
    {ops::Quantize::Definition, ReorderElementwise},
    {ops::Dequantize::Definition, ReorderElementwise},
    {ops::QuantizeLinear::Definition, ReorderLinearQuantization},
    {ops::DequantizeLinear::Definition, ReorderLinearQuantization},
    {ops::Reinterpret::Definition, ReorderElementwise},
    {ops::Concat::Definition, ReorderAlongAxis<ops::Concat>},
    {ops::Split::Definition, ReorderAlongAxis<ops::Split>},
    {ops::Softmax::Definition, ReorderSoftmax},
    {ops::ArgReduce::Definition, ReorderArgReduce},
    {ops::Reduce::Definition, ReorderReduce},
    {ops::Slice::Definition, ReorderSlice},
    {ops::Pad::Definition, ReorderPad},
    {ops::Resize::Definition, ReorderResize},
});

bool CanMoveAxes(const Value* value) {
  return value->Info().shape.HasRank() && !value->Info().quantization.IsPerAxis();
}

}  // namespace

std::span<const Value* const> DataInputs(const Layer& layer) {
  const Operator& op = layer.Op();
  const bool all =
      op.Is<ops::Binary>() || op.Is<ops::Compare>() || op.Is<ops::Select>() || op.Is<ops::Concat>();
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
  const auto* rule = std::ranges::find_if(kRules, [&](const Rule& candidate) {
    return &candidate.definition() == &layer.Op().GetDefinition();
  });
  if (rule == kRules.end() || !std::ranges::all_of(DataInputs(layer), CanMoveAxes) ||
      !std::ranges::all_of(layer.Outputs(), CanMoveAxes)) {
    return std::nullopt;
  }
  return rule->reorder(layer, permutation);
}

}  // namespace tenon

#include "passes/reshapes.h"

#include <algorithm>

#include "ops/sizes.h"
#include "passes/match.h"
#include "passes/permutation.h"
#include "passes/rewrites.h"
#include "tenon/error.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

bool IsPositive(const Dimension& size) {
  return size.Lowest() > 0;
}

/// Whether a -1 can stand for this axis, as it cannot where another is empty.
bool CanBeRest(Dimensions sizes, size_t axis) {
  sizes[axis] = 1;
  return std::ranges::all_of(sizes, IsPositive);
}

/// The target that a `Reshape` is given. Empty if it is not known, or the layer is another.
Dimensions TargetOf(const SymbolTable& symbols, const Layer* layer) {
  return layer != nullptr && layer->Op().Is<ops::Reshape>()
             ? symbols.AllElementsOf(layer->Input(1)).value_or(Dimensions())
             : Dimensions();
}

/// A constant target, in which 0 copies, that means the same as `wanted` does for data of `own`.
std::optional<std::vector<int64_t>> ConstantTarget(const Dimensions& own, const Dimensions& wanted,
                                                   bool may_use_rest) {
  std::vector<int64_t> target;
  for (size_t axis = 0; axis < wanted.size(); ++axis) {
    if (const int64_t number = wanted[axis].AsNumber().value_or(0); number != 0) {
      target.push_back(number);
    } else if (axis < own.size() && wanted[axis] == own[axis]) {
      target.push_back(0);
    } else if (may_use_rest && CanBeRest(wanted, axis)) {
      target.push_back(-1);
      may_use_rest = false;
    } else {
      return std::nullopt;
    }
  }
  return target;
}

/// Exporters fold the leading axes into one for a product or a transpose, and unfold them after.
/// Returns the result without the two reshapes, or null.
const Value* Unfold(Graph& graph, const Layer& layer, const Dimensions& target) {
  const SymbolTable& symbols = graph.Symbols();
  const Layer* inner = layer.Input(0)->Producer();
  const Layer* fold =
      inner != nullptr && inner->Input(0) != nullptr ? inner->Input(0)->Producer() : nullptr;
  const Dimensions folded = TargetOf(symbols, fold);
  if (folded.size() < 2 || folded[0] != -1 || layer.Input(0)->SoleConsumer() == nullptr) {
    return nullptr;
  }
  Dimensions expected = symbols.DimensionsOf(fold->Input(0));
  const size_t rank = expected.size();
  if (rank < folded.size() || !std::equal(folded.rbegin(), folded.rend() - 1, expected.rbegin())) {
    return nullptr;
  }
  std::vector<const Value*> inputs(inner->Inputs().begin(), inner->Inputs().end());
  inputs[0] = fold->Input(0);
  Operator op = inner->Op();
  if (folded.size() == 3 && PermutationOf(inner) == Permutation{0, 2, 1}) {
    Permutation order = IdentityPermutation(static_cast<int>(rank));
    std::swap(order[rank - 1], order[rank - 2]);
    std::swap(expected[rank - 1], expected[rank - 2]);
    op = ops::Transpose{order};
  } else if (folded.size() == 2 && op.Is<ops::MatMul>() && !op.As<ops::MatMul>().transpose_a &&
             inputs[1]->Info().shape.Rank() == 2) {
    expected.back() = symbols.DimensionsOf(inner->Output())[1];
  } else {
    return nullptr;
  }
  if (target != expected) {
    return nullptr;
  }
  graph.BeginRewrite({inner, fold, &layer});
  return graph.Add(op, inputs, inner->OutputEncoding());
}

/// Sizes that are the data's own, on the same axes, need not be computed.
const Value* CopyDimensions(Graph& graph, const Layer& layer, Dimensions target) {
  const Dimensions own = graph.Symbols().DimensionsOf(layer.Input(0));
  if (layer.Op().As<ops::Reshape>().zero_copies_dimension) {
    for (size_t axis = 0; axis < std::min(own.size(), target.size()); ++axis) {
      target[axis] = target[axis] == 0 ? own[axis] : target[axis];
    }
  }
  const auto numbers = ConstantTarget(own, target, false);
  if (!numbers || layer.Input(1)->GetConstant() != nullptr) {
    return nullptr;
  }
  graph.BeginRewrite({&layer});
  try {
    return graph.Add(ops::Reshape{true}, {layer.Input(0), graph.AddIntegers(*numbers)});
  } catch (const Error&) {
    return nullptr;  // The layer is never valid. It may be in a branch that no run takes.
  }
}

/// A layer that computes the sizes, or null. It reads inputs of the graph where it can, as another
/// use of `data` could keep that from fusing.
const Value* ComputeSizes(Graph& graph, const Value* data, const Dimensions& sizes) {
  const Dimensions own = graph.Symbols().DimensionsOf(data);
  std::vector<const Value*> inputs;
  const auto axis_of = [&](const Value* value, int64_t axis) {
    const auto slot = std::ranges::find(inputs, value) - inputs.begin();
    if (slot == std::ssize(inputs)) {
      inputs.push_back(value);
    }
    return Dimension(Symbol{static_cast<int>(slot), static_cast<int>(axis)});
  };
  const auto read = [&](Symbol symbol) {
    const Value* origin = graph.ValueById(symbol.tensor);
    const auto same = std::find(own.begin(), own.end(), Dimension(symbol));
    if (same != own.end() && !origin->Producer()->Op().Is<ops::Input>()) {
      return axis_of(data, same - own.begin());
    }
    return graph.IsRemoved(*origin->Producer()) ? Dimension() : axis_of(origin, symbol.axis);
  };
  ops::Sizes op{{DataType::Int64, {std::ssize(sizes)}}, {}};
  for (const Dimension& size : sizes) {
    op.elements.push_back(size.Substitute(read).Within(size.Lowest(), size.Highest()));
  }
  return inputs.empty() || std::ranges::any_of(op.elements, &Dimension::IsUnknown)
             ? nullptr
             : graph.Add(op, inputs);
}

}  // namespace

bool OnlyChangesShape(const Layer& layer) {
  return layer.Op().GetDefinition().is_reshape && match::KeepsEncoding(layer) &&
         !layer.Input(0)->Info().quantization.IsPerAxis();
}

bool MayRefuseShape(const SymbolTable& symbols, const Layer& layer) {
  const Shape& input = layer.Input(0)->Info().shape;
  const bool is_constant = match::HasConstantShapeOperands(layer);
  const auto* reshape = layer.Op().If<ops::Reshape>();
  if (is_constant && input.IsKnown()) {
    return false;
  }
  if (!input.HasRank() || !layer.Output()->Info().shape.HasRank()) {
    return true;
  }
  const Dimensions own = symbols.DimensionsOf(layer.Input(0));
  const Dimensions sizes = symbols.DimensionsOf(layer.Output());
  if (ProductOf(own) != ProductOf(sizes)) {
    return true;
  }
  if (reshape == nullptr) {
    // A `Squeeze` must see that an open axis is 1, even where another is 0.
    return !is_constant || (layer.Op().Is<ops::Squeeze>() && !input.IsKnown() &&
                            std::ranges::count(input, Shape::kUnknown) !=
                                std::ranges::count(layer.Output()->Info().shape, Shape::kUnknown));
  }
  const Dimensions target = TargetOf(symbols, &layer);
  for (size_t axis = 0; axis < target.size(); ++axis) {
    const Dimension& size = target[axis];
    const bool may_copy = reshape->zero_copies_dimension && !IsPositive(size);
    const bool copies = axis < own.size() && (size == 0 || size == own[axis]);
    const bool holds = size == -1 ? CanBeRest(sizes, axis)
                       : may_copy ? copies && sizes[axis] == own[axis]
                                  : size.Lowest() >= 0 && size == sizes[axis];
    if (!holds) {
      return true;
    }
  }
  return target.size() != sizes.size();
}

bool StatesItsSizes(const SymbolTable& symbols, const Layer& layer) {
  if (!MayRefuseShape(symbols, layer)) {
    return true;
  }
  const Dimensions target = TargetOf(symbols, &layer);
  const Dimensions own = symbols.DimensionsOf(layer.Input(0));
  const Dimensions sizes = symbols.DimensionsOf(layer.Output());
  for (size_t axis = 0; axis < target.size(); ++axis) {
    const bool copies = layer.Op().As<ops::Reshape>().zero_copies_dimension && axis < own.size();
    const bool is_stated =
        target[axis] == -1
            ? sizes[axis] != Dimension(Symbol{layer.Output()->Id(), static_cast<int>(axis)})
            : target[axis].Lowest() >= 0 &&
                  sizes[axis] == UnlessZero(target[axis], copies ? own[axis] : 0);
    if (!is_stated) {
      return false;
    }
  }
  return !target.empty();
}

const Value* ReshapeTo(Graph& graph, const Value* data, const Dimensions& sizes) {
  const Dimensions own = graph.Symbols().DimensionsOf(data);
  if (own == sizes) {
    return data;
  }
  const auto numbers = ConstantTarget(own, sizes, ProductOf(own) == ProductOf(sizes));
  const Value* target = numbers ? graph.AddIntegers(*numbers) : ComputeSizes(graph, data, sizes);
  try {
    return target != nullptr ? graph.Add(ops::Reshape{numbers.has_value()}, {data, target})
                             : nullptr;
  } catch (const Error&) {
    return nullptr;  // The sizes never fit. They may be in a branch that no run takes.
  }
}

void SimplifyReshape(Graph& graph, const Layer& layer) {
  const Dimensions target = TargetOf(graph.Symbols(), &layer);
  if (target.empty() || layer.Input(0)->Info().quantization.IsPerAxis()) {
    return;
  }
  const Value* simpler = Unfold(graph, layer, target);
  simpler = simpler != nullptr ? simpler : CopyDimensions(graph, layer, target);
  if (simpler != nullptr) {
    graph.ReplaceUses(layer.Output(), simpler);
  }
}

void MergeReshapes(Graph& graph, const Layer& layer) {
  const SymbolTable& symbols = graph.Symbols();
  const Layer* before = layer.Input(0)->Producer();
  if (before == nullptr) {
    return;
  }
  if (layer.Op().Is<ops::Reinterpret>() && before->Op().Is<ops::Reinterpret>()) {
    graph.BeginRewrite({&layer, before});
    graph.ReplaceUses(layer.Output(), graph.Add(layer.Op(), {before->Input(0)}));
    return;
  }
  if (!OnlyChangesShape(layer) || !OnlyChangesShape(*before) || MayRefuseShape(symbols, *before)) {
    return;
  }
  const Value* data = before->Input(0);
  const Shape& shape = layer.Output()->Info().shape;
  const auto* reshape = layer.Op().If<ops::Reshape>();
  const bool is_sure = !MayRefuseShape(symbols, layer);
  const auto numbers = is_sure ? ConstantTarget(symbols.DimensionsOf(data),
                                                symbols.DimensionsOf(layer.Output()), true)
                               : std::nullopt;
  const auto never_copies = [&] {
    const Dimensions target = TargetOf(symbols, &layer);
    const auto is_not_zero = [](const Dimension& size) { return size == -1 || IsPositive(size); };
    return !target.empty() && std::ranges::all_of(target, is_not_zero);
  };
  ops::Reshape merged;
  const Value* target = nullptr;
  if (is_sure && shape.IsKnown()) {
    target = graph.AddIntegers({shape.begin(), shape.end()});
  } else if (numbers) {
    merged.zero_copies_dimension = true;
    target = graph.AddIntegers(*numbers);
  } else if (reshape != nullptr && (!reshape->zero_copies_dimension || never_copies())) {
    target = layer.Input(1);
  } else {
    return;
  }
  graph.BeginRewrite({&layer, before});
  graph.ReplaceUses(layer.Output(), graph.Add(merged, {data, target}));
}

}  // namespace tenon

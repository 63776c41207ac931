#include <algorithm>
#include <limits>

#include "graph/constant_propagation.h"
#include "ops/axes.h"
#include "passes/match.h"
#include "passes/reshapes.h"
#include "passes/rewrites.h"
#include "tenon/backend/geometry.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

/// Whether each element of the layer's input, if it has that one, is proved to pass the test.
bool AllElements(const SymbolTable& symbols, const Layer& layer, int slot, const auto& test) {
  if (layer.Input(slot) == nullptr) {
    return true;
  }
  const std::optional<Dimensions> elements = symbols.AllElementsOf(layer.Input(slot));
  return elements && std::ranges::all_of(*elements, test);
}

/// For a layer whose input and output have the same encoding and, as far as is known, shape.
bool MovesNothing(const SymbolTable& symbols, const Layer& layer) {
  const Operator& op = layer.Op();
  const auto keeps_dimensions = [&] {
    return symbols.DimensionsOf(layer.Input(0)) == symbols.DimensionsOf(layer.Output());
  };
  if (!layer.Input(0)->Info().shape.HasRank()) {
    return false;
  }
  if (op.GetDefinition().is_reshape) {
    return keeps_dimensions() && !MayRefuseShape(symbols, layer);
  }
  if (op.Is<ops::Slice>()) {
    const auto is_forward = [](const Dimension& step) { return step.Lowest() > 0; };
    return keeps_dimensions() && AllElements(symbols, layer, 4, is_forward);
  }
  if (op.Is<ops::Expand>()) {
    const Dimensions own = symbols.DimensionsOf(layer.Input(0));
    const Dimensions target = symbols.ElementsOf(layer.Input(1));
    const auto keeps = [](const Dimension& wanted, const Dimension& size) {
      return wanted == 1 || wanted == size;
    };
    return IsSizeList(layer.Input(1)->Info()) &&
           std::equal(target.rbegin(), target.rend(), own.rbegin(), keeps);
  }
  if (op.Is<ops::Tile>() || op.Is<ops::Assert>()) {
    return AllElements(symbols, layer, 1, [](const Dimension& number) { return number == 1; });
  }
  if (!match::HasConstantShapeOperands(layer)) {
    return false;
  }
  if (op.Is<ops::Pad>()) {
    const PadAmounts amounts = ResolvePad(StaticOperands(layer).Get());
    return amounts.before == Strides{} && amounts.after == Strides{};
  }
  if (const auto* resize = op.If<ops::Resize>()) {
    return std::ranges::all_of(ResolveResize(*resize, StaticOperands(layer).Get()).axes,
                               &ResizeAxis::IsUnchanged);
  }
  return op.Is<ops::Split>() && keeps_dimensions();
}

bool IsIdentity(const SymbolTable& symbols, const Layer& layer) {
  const Operator& op = layer.Op();
  const TensorInfo& info = layer.Input(0)->Info();
  if (layer.Outputs().size() != 1 || layer.Output()->Info() != info) {
    return false;
  }
  if (const auto* cast = op.If<ops::Cast>()) {
    return info.type != DataType::Float8E5M2 || !cast->saturate;  // Its infinities would go.
  }
  if (op.Is<ops::Reinterpret>()) {
    return true;
  }
  if (op.Is<ops::Quantize>()) {
    return SizeOf(info.type) <= 2;  // Wider integers are rounded to float32 on the way.
  }
  if (op.Is<ops::Concat>()) {
    return layer.Inputs().size() == 1;
  }
  if (const auto* clamp = op.If<ops::Clamp>()) {
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    return clamp->lowest == -kInfinity && clamp->highest == kInfinity;
  }
  return MovesNothing(symbols, layer);
}

/// The `Split` along `axis` with whose results, all of them in order, `values` start.
const Layer* SplitAtStartOf(std::span<const Value* const> values, int axis) {
  const Layer* split = match::Producer<ops::Split>(values[0]);
  const int rank = values[0]->Info().shape.Rank();
  const bool matches =
      split != nullptr && values[0]->Info().shape.HasRank() &&
      split->Outputs().size() <= values.size() &&
      std::ranges::equal(split->Outputs(), values.first(split->Outputs().size())) &&
      NormalizeAxis(split->Op().As<ops::Split>().axis, rank) == NormalizeAxis(axis, rank);
  // Where the sizes are open, it also checks them.
  return matches && match::HasConstantShapeOperands(*split) &&
                 split->Input(0)->Info().shape[NormalizeAxis(axis, rank)] != Shape::kUnknown &&
                 !values[0]->Info().quantization.IsPerAxis()
             ? split
             : nullptr;
}

}  // namespace

void ConcatenateWholeForParts(Graph& graph, const Layer& layer) {
  const auto* concat = layer.Op().If<ops::Concat>();
  if (concat == nullptr) {
    return;
  }
  std::vector<const Value*> inputs;
  for (std::span rest = layer.Inputs(); !rest.empty();) {
    const Layer* split = SplitAtStartOf(rest, concat->axis);
    inputs.push_back(split != nullptr ? split->Input(0) : rest[0]);
    rest = rest.subspan(split != nullptr ? split->Outputs().size() : 1);
  }
  if (inputs.size() < layer.Inputs().size()) {
    graph.BeginRewrite({&layer});
    graph.ReplaceUses(layer.Output(),
                      inputs.size() > 1 ? graph.Add(layer.Op(), inputs) : inputs[0]);
  }
}

void DropIdentity(Graph& graph, const Layer& layer) {
  if (IsIdentity(graph.Symbols(), layer)) {
    graph.ReplaceUses(layer.Output(), layer.Input(0));
  }
}

}  // namespace tenon

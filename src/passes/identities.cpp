#include <algorithm>
#include <limits>

#include "graph/constant_propagation.h"
#include "passes/match.h"
#include "passes/reshapes.h"
#include "passes/rewrites.h"
#include "tenon/backend/geometry.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

/// For a layer whose input and output have the same encoding and, as far as is known, shape.
bool MovesNothing(const Layer& layer) {
  const Operator& op = layer.Op();
  const Shape& shape = layer.Input(0)->Info().shape;
  if (!shape.HasRank() || !match::HasConstantShapeOperands(layer)) {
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
  if (op.Is<ops::Slice>() && shape.IsKnown()) {
    return std::ranges::min(ResolveSlice(StaticOperands(layer).Get()).steps) >= 0;
  }
  return (op.Is<ops::Expand>() || op.Is<ops::Split>()) && shape.IsKnown();
}

bool IsIdentity(const Layer& layer) {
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
  return op.GetDefinition().is_reshape ? IsFixedByElementCount(info.shape) : MovesNothing(layer);
}

}  // namespace

void DropIdentity(Graph& graph, const Layer& layer) {
  if (IsIdentity(layer)) {
    graph.ReplaceUses(layer.Output(), layer.Input(0));
  }
}

}  // namespace tenon

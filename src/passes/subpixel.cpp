// The outputs of a transposed convolution that lie a stride apart meet the same taps. Along a
// single axis, these phases are the channels of one plain convolution, and its result is already in
// order.
#include "ops/sizes.h"
#include "passes/match.h"
#include "passes/rewrites.h"
#include "tenon/backend/geometry.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

/// Fewer would gain nothing by Winograd's method.
constexpr int64_t kLeastSubpixelInputs = 16;

bool IsFloatConstant(const Value* value) {
  return value->GetConstant() != nullptr && value->Info().GetEncoding() == Encoding{};
}

/// From [outputs][taps x stride][inputs] to [stride x outputs][taps][inputs], with the taps
/// reversed.
const Value* PhasesAsChannels(Graph& graph, const Value* weights, int64_t stride) {
  const Shape shape = weights->Info().shape;
  const int64_t taps = shape[1] / stride;
  weights =
      graph.Add(ops::Reshape{}, {weights, graph.AddIntegers({shape[0], taps, stride, shape[2]})});
  weights =
      graph.Add(ops::Slice{}, {weights, graph.AddIntegers({-1}), graph.AddIntegers({-taps - 1}),
                               graph.AddIntegers({1}), graph.AddIntegers({-1})});
  weights = graph.Add(ops::Transpose{{2, 0, 1, 3}}, {weights});
  return graph.Add(ops::Reshape{},
                   {weights, graph.AddIntegers({stride * shape[0], taps, shape[2]})});
}

void ConvolvePhases(Graph& graph, const Layer& layer, const FiniteTest& is_finite) {
  const auto* op = layer.Op().If<ops::TransposedConvolution>();
  if (op == nullptr || op->groups != 1 || op->window.padding != ops::Padding::Explicit ||
      !match::IsFloatProduct(layer) || !IsFloatConstant(layer.Input(1)) ||
      (layer.Input(2) != nullptr && !IsFloatConstant(layer.Input(2)))) {
    return;
  }
  const Shape weights = layer.Input(1)->Info().shape;
  if (weights.Rank() != 3 || weights[0] == 0 || weights[2] < kLeastSubpixelInputs) {
    return;
  }
  const WindowAxis axis = ResolveWindow(*op, Shape::OfRank(3), weights).axes[0];
  const int64_t cut_after =
      axis.pad_after - (op->output_padding.empty() ? 0 : op->output_padding[0]);
  // Taps of zero would spread a NaN, and longer cuts are an error for short data.
  if (axis.dilation != 1 || axis.kernel % axis.stride != 0 || axis.kernel == axis.stride ||
      cut_after < 0 || axis.pad_before > axis.kernel - axis.stride - cut_after) {
    return;
  }
  // The plain convolution multiplies the weights by its padding.
  if (!is_finite(*layer.Input(1)->GetConstant())) {
    return;
  }
  graph.BeginRewrite({&layer});
  const int64_t padding = axis.kernel / axis.stride - 1;
  const Value* bias =
      layer.Input(2) != nullptr
          ? graph.Add(ops::Tile{}, {layer.Input(2), graph.AddIntegers({axis.stride})})
          : nullptr;
  const Value* phases =
      graph.Add(ops::Convolution{{.pads_before = {padding}, .pads_after = {padding}}},
                {layer.Input(0), PhasesAsChannels(graph, layer.Input(1), axis.stride), bias});
  const TensorInfo list{DataType::Int64, {3}};
  const Dimensions joined{Dimension(Symbol{0, 0}), Dimension(Symbol{0, 1}) * axis.stride,
                          weights[0]};
  const Value* whole =
      graph.Add(ops::Reshape{}, {phases, graph.Add(ops::Sizes{list, joined}, {phases})});
  graph.ReplaceUses(
      layer.Output(),
      graph.Add(ops::Slice{}, {whole, graph.AddIntegers({axis.pad_before}),
                               graph.AddIntegers({cut_after > 0 ? -cut_after : INT64_MAX}),
                               graph.AddIntegers({1})}));
}

}  // namespace

void ConvolveSubpixels(Graph& graph, const FiniteTest& is_finite) {
  for (const Layer* layer : graph.Layers()) {
    ConvolvePhases(graph, *layer, is_finite);
  }
}

}  // namespace tenon

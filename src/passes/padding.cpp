#include <algorithm>
#include <utility>

#include "graph/constant_propagation.h"
#include "ops/dynamic_products.h"
#include "ops/dynamic_quantization.h"
#include "passes/match.h"
#include "passes/permutation.h"
#include "passes/rewrites.h"
#include "tenon/backend/geometry.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

/// Spells out the window's padding with the amounts added, if they only lengthen spatial axes and
/// its own is the same in every run. Axis k of its data is axis `permutation[k]` of the amounts.
bool Widen(ops::Window& window, const WindowGeometry& geometry, const PadAmounts& amounts,
           const Permutation& permutation) {
  const bool is_automatic =
      std::exchange(window.padding, ops::Padding::Explicit) != ops::Padding::Explicit;
  window.pads_before.resize(geometry.rank);
  window.pads_after.resize(geometry.rank);
  for (int index = 0; index < geometry.rank; ++index) {
    const WindowAxis& axis = geometry.axes[index];
    const int64_t before = amounts.before[permutation[index + 1]];
    const int64_t after = amounts.after[permutation[index + 1]];
    const bool varies = is_automatic && (axis.input <= 0 || axis.kernel == Shape::kUnknown);
    if (varies || before < 0 || after < 0 ||
        __builtin_add_overflow(axis.pad_before, before, &window.pads_before[index]) ||
        __builtin_add_overflow(axis.pad_after, after, &window.pads_after[index])) {
      return false;
    }
  }
  const auto is_kept = [&](int axis) {
    return amounts.before[axis] == 0 && amounts.after[axis] == 0;
  };
  return is_kept(permutation.front()) && is_kept(permutation.back());
}

/// The layer's operator with these zeros in its window, if it treats its own padding as such.
std::optional<Operator> WithZeros(const Layer& layer, const PadAmounts& amounts,
                                  const Permutation& permutation) {
  const Shape& data = layer.Input(0)->Info().shape;
  const auto* dynamic = layer.Op().If<ops::DynamicConvolution>();
  if (dynamic != nullptr || layer.Op().Is<ops::Convolution>()) {
    ops::Convolution op = dynamic != nullptr ? dynamic->product : layer.Op().As<ops::Convolution>();
    const Shape& weights = layer.Input(1)->Info().shape;
    const bool suits = weights.HasRank() &&
                       Widen(op.window, ResolveWindow(op, data, weights), amounts, permutation);
    if (!suits) {
      return std::nullopt;
    }
    return dynamic != nullptr ? Operator(ops::DynamicConvolution{op}) : op;
  }
  ops::Pooling op = layer.Op().As<ops::Pooling>();
  const WindowGeometry geometry = ResolveWindow(op, data);
  const auto is_unpadded = [](const WindowAxis& axis) {
    return axis.pad_before == 0 && axis.pad_after == 0;
  };
  // `ceil_mode` keeps a last window that starts in the data, and drops one that starts in padding.
  const bool suits = op.function == ops::PoolingFunction::Average && !op.ceil_mode &&
                     (op.count_padding || std::ranges::all_of(geometry.axes, is_unpadded)) &&
                     Widen(op.window, geometry, amounts, permutation);
  op.count_padding = true;
  return suits ? std::optional<Operator>(op) : std::nullopt;
}

/// The layer that quantizes a `DynamicConvolution`'s data for it alone. Its ranges cover zero, so
/// they are the same without the padding.
const Layer* OwnQuantize(const Layer& layer) {
  const Layer* quantize = layer.Op().Is<ops::DynamicConvolution>()
                              ? match::Producer<ops::DynamicQuantize>(layer.Input(0))
                              : nullptr;
  return quantize != nullptr && layer.Input(0)->SoleConsumer() != nullptr &&
                 layer.Input(ops::kDynamicZeroPoints) == quantize->Output(2)
             ? quantize
             : nullptr;
}

}  // namespace

void FoldPadding(Graph& graph, const Layer& layer) {
  const Layer* quantize = OwnQuantize(layer);
  if (quantize == nullptr && !layer.Op().Is<ops::Convolution>() && !layer.Op().Is<ops::Pooling>()) {
    return;
  }
  // Where a channels-first input is padded, a transpose stands between the two layers.
  const Value* data = (quantize != nullptr ? *quantize : layer).Input(0);
  const std::optional<Permutation> between = PermutationOf(data->Producer());
  const Layer* pad = match::Producer<ops::Pad>(between ? data->Producer()->Input(0) : data);
  if (pad == nullptr || !pad->Input(0)->Info().shape.HasRank() ||
      !match::HasConstantShapeOperands(*pad) || !match::PadsWithZero(*pad)) {
    return;
  }
  const Permutation permutation = between.value_or(IdentityPermutation(data->Info().shape.Rank()));
  const auto padded = WithZeros(layer, ResolvePad(StaticOperands(*pad).Get()), permutation);
  if (!padded) {
    return;
  }
  graph.BeginRewrite({&layer, pad});
  data = Permute(graph, pad->Input(0), permutation);
  if (quantize != nullptr) {
    graph.BeginRewrite({quantize});
    const Layer& unpadded = graph.AddLayer(quantize->Op(), {data});
    graph.ReplaceUses(quantize->Output(1), unpadded.Output(1));
    graph.ReplaceUses(quantize->Output(2), unpadded.Output(2));
    data = unpadded.Output();
    graph.BeginRewrite({&layer, pad});
  }
  std::vector<const Value*> inputs(layer.Inputs().begin(), layer.Inputs().end());
  inputs[0] = data;
  graph.ReplaceUses(layer.Output(), graph.Add(*padded, inputs, layer.OutputEncoding()));
}

}  // namespace tenon

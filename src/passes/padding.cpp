#include "graph/constant_propagation.h"
#include "ops/elements.h"
#include "passes/match.h"
#include "passes/permutation.h"
#include "passes/rewrites.h"
#include "tenon/backend/geometry.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

bool PadsWithZero(const Layer& pad) {
  if (pad.Op().As<ops::Pad>().mode != ops::PadMode::Constant) {
    return false;
  }
  const Value* value = pad.Input(2);
  if (value == nullptr || value->GetConstant() == nullptr) {
    return value == nullptr;
  }
  const Tensor constant = value->GetConstant()->Load();
  return ElementReader(constant.View()).Stored(0) == pad.Input(0)->Info().quantization.ZeroPoint();
}

/// The layer's window with its padding spelled out, if that is the same for every run.
std::optional<ops::Window> ExplicitWindow(ops::Window window, const WindowGeometry& geometry) {
  window.pads_before.clear();
  window.pads_after.clear();
  for (const WindowAxis& axis : std::span(geometry.axes).first(geometry.rank)) {
    if (window.padding != ops::Padding::Explicit &&
        (axis.input <= 0 || axis.kernel == Shape::kUnknown)) {
      return std::nullopt;
    }
    window.pads_before.push_back(axis.pad_before);
    window.pads_after.push_back(axis.pad_after);
  }
  window.padding = ops::Padding::Explicit;
  return window;
}

/// The window of a layer that treats its own padding as zeros in the data.
std::optional<ops::Window> ZeroPaddedWindow(const Layer& layer) {
  const Shape& data = layer.Input(0)->Info().shape;
  if (const auto* convolution = layer.Op().If<ops::Convolution>()) {
    const Shape& weights = layer.Input(1)->Info().shape;
    return weights.HasRank()
               ? ExplicitWindow(convolution->window, ResolveWindow(*convolution, data, weights))
               : std::nullopt;
  }
  // `ceil_mode` keeps a last window that starts in the data, and drops one that starts in padding.
  const auto& pooling = layer.Op().As<ops::Pooling>();
  if (pooling.function != ops::PoolingFunction::Average || pooling.ceil_mode) {
    return std::nullopt;
  }
  auto window = ExplicitWindow(pooling.window, ResolveWindow(pooling, data));
  const std::vector<int64_t> none(pooling.kernel.size());
  const bool is_unpadded = window && window->pads_before == none && window->pads_after == none;
  return pooling.count_padding || is_unpadded ? window : std::nullopt;
}

/// Adds amounts that only lengthen spatial axes, and otherwise returns false. Axis k of the
/// window's data is axis `permutation[k]` of the amounts.
bool Widen(ops::Window& window, const PadAmounts& amounts, const Permutation& permutation) {
  const int rank = static_cast<int>(permutation.size());
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t before = amounts.before[permutation[axis]];
    const int64_t after = amounts.after[permutation[axis]];
    if (before == 0 && after == 0) {
      continue;
    }
    if (axis == 0 || axis == rank - 1 || before < 0 || after < 0) {
      return false;
    }
    int64_t& total_before = window.pads_before[axis - 1];
    int64_t& total_after = window.pads_after[axis - 1];
    if (__builtin_add_overflow(total_before, before, &total_before) ||
        __builtin_add_overflow(total_after, after, &total_after)) {
      return false;
    }
  }
  return true;
}

Operator WithWindow(const Operator& op, const ops::Window& window) {
  if (const auto* convolution = op.If<ops::Convolution>()) {
    ops::Convolution padded = *convolution;
    padded.window = window;
    return padded;
  }
  ops::Pooling padded = op.As<ops::Pooling>();
  padded.window = window;
  padded.count_padding = true;
  return padded;
}

}  // namespace

void FoldPadding(Graph& graph, const Layer& layer) {
  if (!layer.Op().Is<ops::Convolution>() && !layer.Op().Is<ops::Pooling>()) {
    return;
  }
  // Where a channels-first input is padded, a transpose stands between the two layers.
  const Value* data = layer.Input(0);
  const std::optional<Permutation> between = PermutationOf(data->Producer());
  const Layer* pad = match::Producer<ops::Pad>(between ? data->Producer()->Input(0) : data);
  if (pad == nullptr || !pad->Input(0)->Info().shape.HasRank() ||
      !match::HasConstantShapeOperands(*pad) || !PadsWithZero(*pad)) {
    return;
  }
  const Permutation permutation = between.value_or(IdentityPermutation(data->Info().shape.Rank()));
  std::optional<ops::Window> window = ZeroPaddedWindow(layer);
  if (!window || !Widen(*window, ResolvePad(StaticOperands(*pad).Get()), permutation)) {
    return;
  }
  graph.BeginRewrite({&layer, pad});
  std::vector<const Value*> inputs(layer.Inputs().begin(), layer.Inputs().end());
  inputs[0] = Permute(graph, pad->Input(0), permutation);
  graph.ReplaceUses(layer.Output(),
                    graph.Add(WithWindow(layer.Op(), *window), inputs, layer.OutputEncoding()));
}

}  // namespace tenon

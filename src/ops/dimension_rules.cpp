// The shape rules again, over expressions. Each may assume that the layer succeeds, as the
// operator's own rule checks it in every run, and need only give the axes that this one left open.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/limits.h"
#include "graph/constant_propagation.h"
#include "graph/dispatch.h"
#include "graph/symbols.h"
#include "ops/axes.h"
#include "ops/block_matmul.h"
#include "ops/dynamic_products.h"
#include "ops/dynamic_quantization.h"
#include "ops/lookup.h"
#include "ops/recurrent.h"
#include "tenon/backend/fused_ops.h"
#include "tenon/backend/geometry.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

using Site = SymbolicLayer;

Dimension DivideUp(const Dimension& a, const Dimension& positive) {
  return (a + positive - 1) / positive;
}

/// A number that the layer refuses if it is negative.
Dimension AsSize(const Dimension& number) {
  return number.Within(0, std::numeric_limits<int64_t>::max());
}

const Shape& InputShape(const Site& layer, int slot) {
  return layer.inputs[slot]->Info().shape;
}

/// The data's axes that an input lists. Without the input, they are the first `count`.
std::optional<AxisList> AxesOf(const Site& layer, int slot, int64_t count = 0) {
  return ListedAxes(StaticOperands(layer.op, layer.inputs).Get(), slot, InputShape(layer, 0),
                    count);
}

Dimensions Permuted(const Dimensions& sizes, const ops::Transpose& transpose) {
  Dimensions moved;
  for (const int axis : ResolvePermutation(transpose, std::ssize(sizes))) {
    moved.push_back(sizes[axis]);
  }
  return moved;
}

Dimensions Without(const Dimensions& own, AxisSet dropped, bool leaves_one) {
  Dimensions sizes;
  for (int axis = 0; axis < std::ssize(own); ++axis) {
    if (!dropped[axis] || leaves_one) {
      sizes.push_back(dropped[axis] ? 1 : own[axis]);
    }
  }
  return sizes;
}

Dimensions BroadcastLists(Dimensions a, Dimensions b) {
  if (a.size() < b.size()) {
    a.swap(b);
  }
  std::transform(b.rbegin(), b.rend(), a.rbegin(), a.rbegin(),
                 [](const Dimension& x, const Dimension& y) { return Broadcast(x, y); });
  return a;
}

Dimensions Elementwise(const Site& layer) {
  Dimensions sizes;
  for (int slot = 0; slot < std::ssize(layer.inputs); ++slot) {
    sizes = BroadcastLists(std::move(sizes), layer.DimensionsOf(slot));
  }
  return sizes;
}

// Products and windows.

Dimensions Rule(const ops::MatMul& op, const Site& layer) {
  const Dimensions a = layer.DimensionsOf(0);
  const Dimensions b = layer.DimensionsOf(1);
  const auto leading = [](const Dimensions& all) {
    return Dimensions(all.begin(), all.end() - std::min<int64_t>(std::ssize(all), 2));
  };
  Dimensions sizes = BroadcastLists(leading(a), leading(b));
  if (a.size() > 1) {
    sizes.push_back(a[a.size() - (op.transpose_a ? 1 : 2)]);
  }
  if (b.size() > 1) {
    sizes.push_back(b[b.size() - (op.transpose_b ? 2 : 1)]);
  }
  return sizes;
}

Dimensions Rule(const ops::BlockMatMul& op, const Site& layer) {
  return Rule(op.product, layer);
}

Dimensions Rule(const ops::DynamicMatMul& op, const Site& layer) {
  return Rule(op.product, layer);
}

Dimensions Rule(const ops::Attention& op, const Site& layer) {
  Dimensions sizes = Permuted(layer.DimensionsOf(0), {op.query_order});
  const Dimensions keys = Permuted(layer.DimensionsOf(1), {op.key_order});
  const Dimensions values = Permuted(layer.DimensionsOf(2), {op.value_order});
  if (sizes.size() < 2 || keys.size() != sizes.size() || values.size() != sizes.size()) {
    return {};
  }
  const int heads = static_cast<int>(sizes.size()) - 3;
  for (int axis = 0; axis <= heads; ++axis) {
    // Heads that differ in number need not broadcast: they may be grouped.
    const Dimension shared = Broadcast(keys[axis], values[axis]);
    const bool broadcasts = axis < heads || shared == 1 || shared == sizes[axis];
    sizes[axis] = broadcasts ? Broadcast(sizes[axis], shared) : Dimension();
  }
  for (const int mask : {ops::Attention::kBias, ops::Attention::kCondition}) {
    sizes = layer.Has(mask) ? BroadcastLists(sizes, layer.DimensionsOf(mask)) : sizes;
  }
  sizes.back() = values.back();
  return Permuted(sizes, {op.result_order});
}

Dimension ExtentOf(const WindowAxis& axis) {
  return axis.kernel != Shape::kUnknown ? Dimension(axis.kernel - 1) * axis.dilation + 1
                                        : Dimension();
}

Dimension WindowCount(const Dimension& input, const WindowAxis& axis, bool ceil_mode) {
  const Dimension data_end = input + axis.pad_before;
  const Dimension room = data_end + axis.pad_after - ExtentOf(axis);
  const Dimension last = ceil_mode ? DivideUp(room, axis.stride) : room / axis.stride;
  const bool starts_in_data =
      !ceil_mode || IsAtMost(Dimension(axis.pad_after) + axis.stride, ExtentOf(axis));
  return Greatest(
      starts_in_data ? last + 1 : Least(last + 1, Greatest(last, DivideUp(data_end, axis.stride))),
      0);
}

Dimensions Windowed(const Site& layer, const ops::Window& window, const WindowGeometry& geometry,
                    bool ceil_mode) {
  Dimensions sizes = layer.DimensionsOf(0);
  for (int index = 0; index < geometry.rank; ++index) {
    Dimension& size = sizes[index + 1];
    size = window.padding == ops::Padding::Explicit
               ? WindowCount(size, geometry.axes[index], ceil_mode)
               : DivideUp(size, geometry.axes[index].stride);
  }
  return sizes;
}

Dimensions Rule(const ops::Pooling& op, const Site& layer) {
  return Windowed(layer, op.window, ResolveWindow(op, InputShape(layer, 0)), op.ceil_mode);
}

Dimensions Rule(const ops::MaxPoolingIndices& op, const Site& layer) {
  return Rule(op.pooling, layer);
}

Dimensions Rule(const ops::Convolution& op, const Site& layer) {
  const WindowGeometry geometry = ResolveWindow(op, InputShape(layer, 0), InputShape(layer, 1));
  Dimensions sizes = Windowed(layer, op.window, geometry, false);
  sizes.back() = layer.DimensionsOf(1)[0];
  return sizes;
}

Dimensions Rule(const ops::DynamicConvolution& op, const Site& layer) {
  return Rule(op.product, layer);
}

/// The axes that a group spans are 1 in its scales, and are known already.
Dimensions Rule(const ops::DynamicQuantize& /*op*/, const Site& layer) {
  Dimensions sizes = layer.DimensionsOf(0);
  const Shape& shape = layer.Result().shape;
  for (int axis = 0; axis < shape.Rank(); ++axis) {
    sizes[axis] = shape[axis] == 1 ? Dimension(1) : sizes[axis];
  }
  return sizes;
}

Dimensions Rule(const ops::TransposedConvolution& op, const Site& layer) {
  const WindowGeometry geometry = ResolveWindow(op, InputShape(layer, 0), InputShape(layer, 1));
  Dimensions sizes = layer.DimensionsOf(0);
  for (int index = 0; index < geometry.rank; ++index) {
    const WindowAxis& axis = geometry.axes[index];
    Dimension& size = sizes[index + 1];
    if (op.window.padding == ops::Padding::Explicit) {
      const int64_t extra = op.output_padding.empty() ? 0 : op.output_padding[index];
      size = (size - 1) * axis.stride + ExtentOf(axis) + extra - axis.pad_before - axis.pad_after;
    } else {
      size = op.output_size.empty() ? size * axis.stride : op.output_size[index];
    }
  }
  sizes.back() = layer.DimensionsOf(1)[0];
  return sizes;
}

/// For `Rnn`, `Gru` and `Lstm`.
template <class Recurrent>
Dimensions Rule(const Recurrent& op, const Site& layer) {
  const Dimensions data = layer.DimensionsOf(0);
  return layer.output == 0 ? Dimensions{data[0], data[1], {}}
                           : Dimensions{data[op.recurrence.batch_major ? 0 : 1], {}};
}

Dimensions Rule(const ops::DynamicLstm& op, const Site& layer) {
  return Rule(op.lstm, layer);
}

// Reshapes.

Dimensions Rule(const ops::Reshape& op, const Site& layer) {
  const Dimensions own = layer.DimensionsOf(0);
  const bool has_rank = InputShape(layer, 0).HasRank();
  const Dimensions target = layer.ElementsOf(1, layer.Result().shape.Rank());
  const auto rest = std::find(target.begin(), target.end(), -1);
  Dimensions sizes(target.size());
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    // A size that may turn out to be -1 says nothing, unless that would be the second.
    if (target[axis].Lowest() >= 0 || rest != target.end()) {
      const Dimension copied = axis < own.size() ? own[axis] : has_rank ? 0 : Dimension();
      sizes[axis] = UnlessZero(AsSize(target[axis]), op.zero_copies_dimension ? copied : 0);
    }
  }
  // The number of elements decides one size, if no other is zero. Beside a -1, none may be.
  const auto is_vague = [](const Dimension& size) {
    return size.IsUnknown() || size.GetKind() == Dimension::Kind::UnlessZero;
  };
  const int64_t open = rest != target.end() ? rest - target.begin()
                                            : std::ranges::find_if(sizes, is_vague) - sizes.begin();
  if (has_rank && open < std::ssize(sizes)) {
    Dimensions others = sizes;
    others.erase(others.begin() + open);
    const auto is_positive = [](const Dimension& size) { return size.Lowest() > 0; };
    if (rest != target.end() || std::ranges::all_of(others, is_positive)) {
      sizes[open] = RatioOf(own, others);
    }
  }
  return sizes;
}

Dimensions Rule(const ops::Flatten& op, const Site& layer) {
  const Dimensions own = layer.DimensionsOf(0);
  const size_t axis = op.axis < 0 ? op.axis + std::ssize(own) : op.axis;
  return {ProductOf(std::span(own).first(axis)), ProductOf(std::span(own).subspan(axis))};
}

Dimensions Rule(const ops::Squeeze& /*op*/, const Site& layer) {
  const std::optional<AxisList> axes = AxesOf(layer, 1);
  return axes ? Without(layer.DimensionsOf(0), axes->Members(), false) : Dimensions();
}

Dimensions Rule(const ops::Unsqueeze& /*op*/, const Site& layer) {
  const Shape& result = layer.Result().shape;
  const auto axes = ListedAxes(StaticOperands(layer.op, layer.inputs).Get(), 1, result);
  Dimensions sizes = axes ? layer.DimensionsOf(0) : Dimensions();
  for (int axis = 0; axes && axis < result.Rank(); ++axis) {
    if (axes->Contains(axis)) {
      sizes.emplace(sizes.begin() + axis, 1);
    }
  }
  return sizes;
}

// Movement.

Dimensions Rule(const ops::Transpose& op, const Site& layer) {
  return Permuted(layer.DimensionsOf(0), op);
}

/// A part that is empty on the axis may have any other sizes, so one that may be proves nothing
/// alone.
Dimensions Rule(const ops::Concat& op, const Site& layer) {
  Dimensions sizes = layer.DimensionsOf(0);
  const int axis = NormalizeAxis(op.axis, std::ssize(sizes));
  Dimension length = 0;
  bool is_settled = false;
  for (int slot = 0; slot < std::ssize(layer.inputs); ++slot) {
    const Dimensions part = layer.DimensionsOf(slot);
    length = length + part[axis];
    for (size_t other = 0; !is_settled && other < sizes.size(); ++other) {
      const bool holds = part[axis].Lowest() > 0 || part[other] == sizes[other];
      sizes[other] = holds ? part[other] : part[axis] == 0 ? sizes[other] : Dimension();
    }
    is_settled = is_settled || part[axis].Lowest() > 0;
  }
  sizes[axis] = length;
  return sizes;
}

Dimensions Rule(const ops::Split& op, const Site& layer) {
  Dimensions sizes = layer.DimensionsOf(0);
  Dimension& size = sizes[NormalizeAxis(op.axis, std::ssize(sizes))];
  if (!layer.Has(1)) {
    const Dimension share = DivideUp(size, op.count);
    size = layer.output == 0 ? share : Greatest(Least(size - share * layer.output, share), 0);
  } else if (const auto parts = layer.symbols.AllElementsOf(layer.inputs[1]); !parts) {
    size = {};
  } else if (const Dimension& own = (*parts)[layer.output]; own == -1) {
    size = size - std::accumulate(parts->begin(), parts->end(), Dimension(1));
  } else {
    size = own.Lowest() >= 0 ? own : Dimension();
  }
  return sizes;
}

/// A slice's start or end, counted from the front. It may lie outside the axis.
Dimension FromFront(const Dimension& position, const Dimension& size) {
  if (position.Lowest() >= kMaxElements || position.Highest() < -kMaxElements) {
    return position.Lowest() > 0 ? size : -1;
  }
  return position.Lowest() >= 0 ? position : position.Highest() < 0 ? position + size : Dimension();
}

Dimension CountSliced(const Dimension& size, const Dimension& start, const Dimension& end,
                      const Dimension& step) {
  const Dimension first = FromFront(start, size);
  if (step.Lowest() > 0) {
    const Dimension stop = Least(FromFront(end, size), size);
    return Greatest(DivideUp(Least(stop - first, stop), step), 0);
  }
  const Dimension distance =
      Least(Greatest(first, 0), size - 1) - Greatest(FromFront(end, size), -1);
  return step.Highest() < 0 ? Greatest(DivideUp(distance, step * -1), 0) : Dimension();
}

Dimensions Rule(const ops::Slice& /*op*/, const Site& layer) {
  Dimensions sizes = layer.DimensionsOf(0);
  const Shape& listed = InputShape(layer, 1);
  const auto axes = AxesOf(layer, 3, listed.IsKnown() ? listed.ElementCount() : -1);
  if (!axes) {
    return {};
  }
  const Dimensions starts = layer.ElementsOf(1, axes->Count());
  const Dimensions ends = layer.ElementsOf(2, axes->Count());
  const Dimensions steps = layer.ElementsOf(4, axes->Count());
  for (int index = 0; index < axes->Count(); ++index) {
    Dimension& size = sizes[(*axes)[index]];
    size = CountSliced(size, starts[index], ends[index], layer.Has(4) ? steps[index] : 1);
  }
  return sizes;
}

Dimensions Rule(const ops::Pad& /*op*/, const Site& layer) {
  Dimensions sizes = layer.DimensionsOf(0);
  const std::optional<AxisList> axes = AxesOf(layer, 3, std::ssize(sizes));
  if (!axes) {
    return {};
  }
  const Dimensions amounts = layer.ElementsOf(1, 2 * axes->Count());
  for (int index = 0; index < axes->Count(); ++index) {
    Dimension& size = sizes[(*axes)[index]];
    size = size + amounts[index] + amounts[axes->Count() + index];
  }
  return sizes;
}

/// A scale that is not whole gives a size by float32's rounding, which no expression has.
Dimensions Rule(const ops::Resize& op, const Site& layer) {
  Dimensions sizes = layer.DimensionsOf(0);
  const int rank = static_cast<int>(sizes.size());
  const int count = op.axes.empty() ? rank : static_cast<int>(op.axes.size());
  const StaticOperands operands(layer.op, layer.inputs);
  const ResizeGeometry geometry = ResolveResize(op, operands.Get());
  const bool is_scaled = operands.Get().IsKnown(2) && operands.Get()[2].GetShape() != Shape{0};
  const Dimensions given = layer.ElementsOf(3, count);
  for (int index = 0; index < count; ++index) {
    const int axis = op.axes.empty() ? index : NormalizeAxis(op.axes[index], rank);
    const double scale = geometry.axes[axis].scale_numerator;
    if (is_scaled) {
      const bool is_whole = scale < 0x1p16 && scale == std::floor(scale);
      sizes[axis] = is_whole ? sizes[axis] * static_cast<int64_t>(scale) : Dimension();
    } else {
      sizes[axis] = op.aspect_ratio == ops::AspectRatio::Stretch ? given[index] : Dimension();
    }
  }
  return sizes;
}

Dimensions Rule(const ops::Expand& /*op*/, const Site& layer) {
  Dimensions target = layer.ElementsOf(1, InputShape(layer, 1).ElementCount());
  std::ranges::transform(target, target.begin(), AsSize);
  return BroadcastLists(layer.DimensionsOf(0), target);
}

Dimensions Rule(const ops::Tile& /*op*/, const Site& layer) {
  Dimensions sizes = layer.DimensionsOf(0);
  std::ranges::transform(sizes, layer.ElementsOf(1, sizes.size()), sizes.begin(),
                         std::multiplies());
  return sizes;
}

Dimensions Rule(const ops::Gather& op, const Site& layer) {
  Dimensions sizes = layer.DimensionsOf(0);
  const Dimensions indices = layer.DimensionsOf(1);
  const auto after = sizes.erase(sizes.begin() + NormalizeAxis(op.axis, std::ssize(sizes)));
  sizes.insert(after, indices.begin() + op.batch_axes, indices.end());
  return sizes;
}

Dimensions Rule(const ops::GatherElements& /*op*/, const Site& layer) {
  return layer.DimensionsOf(1);
}

Dimensions Rule(const ops::GatherNd& op, const Site& layer) {
  const Dimensions data = layer.DimensionsOf(0);
  Dimensions sizes = layer.DimensionsOf(1);
  const int64_t indexed = op.batch_axes + sizes.back().Lowest();
  sizes.pop_back();
  sizes.insert(sizes.end(), data.begin() + indexed, data.end());
  return sizes;
}

// Reductions and sequences.

Dimensions Rule(const ops::Reduce& op, const Site& layer) {
  const std::optional<AxisSet> axes =
      ResolveReducedAxes(op, StaticOperands(layer.op, layer.inputs).Get());
  return axes ? Without(layer.DimensionsOf(0), *axes, op.keep_axes) : Dimensions();
}

Dimensions Rule(const ops::ArgReduce& op, const Site& layer) {
  const Dimensions own = layer.DimensionsOf(0);
  return Without(own, AxisSet().set(NormalizeAxis(op.axis, std::ssize(own))), op.keep_axis);
}

Dimensions Rule(const ops::TopK& op, const Site& layer) {
  Dimensions sizes = layer.DimensionsOf(0);
  sizes[NormalizeAxis(op.axis, std::ssize(sizes))] = layer.ElementsOf(1, 1)[0];
  return sizes;
}

Dimensions Rule(const ops::Range& /*op*/, const Site& layer) {
  const Dimension step = layer.ElementsOf(2, 1)[0];
  const Dimension distance = layer.ElementsOf(1, 1)[0] - layer.ElementsOf(0, 1)[0];
  const int64_t sign = step.Lowest() > 0 ? 1 : step.Highest() < 0 ? -1 : 0;
  return {Greatest(DivideUp(distance * sign, step * sign), 0)};
}

Dimensions Rule(const ops::Random& /*op*/, const Site& layer) {
  return layer.ElementsOf(0, layer.Result().shape.Rank());
}

}  // namespace

Dimensions DeriveDimensions(const SymbolicLayer& layer) {
  using namespace ops;
  const bool has_ranks = std::ranges::all_of(layer.inputs, [](const Value* input) {
    return input == nullptr || input->Info().shape.HasRank();
  });
  if (!has_ranks && !layer.op.Is<Reshape>()) {
    return {};
  }
  if (IsOneOf<Binary, Compare, Select>(layer.op)) {
    return Elementwise(layer);
  }
  if (IsOneOf<Unary, Clamp, Cast, Reinterpret, Quantize, Dequantize, QuantizeLinear,
              DequantizeLinear, Softmax, Normalize, RotaryEmbedding, Assert, CumulativeSum,
              CumulativeReduce, ScatterElements, ScatterNd, Lookup>(layer.op)) {
    return layer.DimensionsOf(0);
  }
  return VisitDescriptor<
      Dimensions, MatMul, BlockMatMul, DynamicMatMul, DynamicConvolution, DynamicQuantize,
      Attention, Pooling, MaxPoolingIndices, Convolution, TransposedConvolution, Rnn, Gru, Lstm,
      Reshape, Flatten, Squeeze, Unsqueeze, Transpose, Concat, Split, Slice, Pad, Resize, Expand,
      Tile, Gather, GatherElements, GatherNd, Reduce, ArgReduce, TopK, Range, Random, DynamicLstm>(
      layer.op, [&](const auto& op) { return Rule(op, layer); });
}

}  // namespace tenon

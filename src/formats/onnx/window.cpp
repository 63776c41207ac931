// Convolution and pooling. ONNX has the channels on axis 1, so each is wrapped in transposes.
#include "formats/onnx/window.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "base/arithmetic.h"
#include "formats/onnx/node.h"
#include "tenon/ops/convolution.h"
#include "tenon/ops/indexing.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/pooling.h"

namespace tenon::onnx {
namespace {

/// The rank of the data under a kernel of `spatial` axes.
int DataRank(Node& node, int64_t spatial) {
  Require(spatial > 0, "its kernel has no spatial axis");
  RequireSupported(spatial <= 3, "a kernel of {} spatial axes is not supported", spatial);
  const int rank = static_cast<int>(spatial) + 2;
  RequireRank(node.Input(0), rank, "X");
  return rank;
}

/// Where the stride exceeds the window, ONNX's formula for `SAME` padding can be negative. This
/// takes the share of that which belongs before the windows off channels-last data.
Term CropForSamePadding(Term x, const ops::Pooling& op) {
  const ops::Window& window = op.window;
  if (window.padding == ops::Padding::Explicit || window.strides.size() != op.kernel.size()) {
    return x;
  }
  for (int axis = 0; axis < std::ssize(op.kernel); ++axis) {
    const int64_t dilation = axis < std::ssize(window.dilations) ? window.dilations[axis] : 1;
    const int64_t stride = window.strides[axis];
    if (op.kernel[axis] < 1 || dilation < 1) {
      continue;
    }
    // With `SAME_LOWER`, half of a surplus is rounded down even if it is whole.
    const int64_t reach = CheckedAdd(CheckedMultiply(op.kernel[axis] - 1, dilation),
                                     window.padding == ops::Padding::SameLower ? 1 : 0);
    if (stride > 2 && stride - 2 > reach) {
      const Term size = x.Size(axis + 1);
      const Term after_last_start = size - 1 - (size - 1) / stride * stride;
      x = x.Slice(axis + 1, (after_last_start - reach).AtLeast(0) / 2, size);
    }
  }
  return x;
}

/// `weights` are [O, C / groups, kernel...].
Term Convolve(Node& node, const Operator& op, const Term& weights, int rank) {
  const Term y = node.Add(op, {node.Input(0).MoveAxis(1, -1, rank), weights.MoveAxis(1, -1, rank),
                               node.OptionalInput(2)});
  return y.MoveAxis(-1, 1, rank);
}

Term ReadConv(Node& node) {
  const int rank = ConvolutionRank(node, node.Input(1));
  const ops::Convolution op{.window = ReadWindow(node, rank), .groups = node.Integer("group", 1)};
  return Convolve(node, op, node.Input(1), rank);
}

/// From [C, O / groups, kernel...] to [O, C / groups, kernel...].
Term SwapChannels(Node& node, const Term& weights, int64_t groups, int rank) {
  Require(groups >= 1, "the number of groups is {}", groups);
  const Term kernel = weights.Sizes(2);
  const Term inputs = weights.Size(0) / node.Integers({groups});
  const Term grouped = weights.Reshape({groups, inputs, weights.Size(1), kernel});
  return grouped.MoveAxis(1, 2, rank + 1).Reshape({-1, inputs, kernel});
}

Term ReadConvTranspose(Node& node) {
  const int rank = ConvolutionRank(node, node.Input(1));
  ops::TransposedConvolution op{ReadWindow(node, rank), node.Integer("group", 1),
                                node.IntegerList("output_padding"),
                                node.IntegerList("output_shape")};
  // The text before opset 11 puts an odd element at the other end, but no runtime does.
  if (!op.output_size.empty() && op.window.padding == ops::Padding::Explicit) {
    op.window = {op.window.strides, op.window.dilations, ops::Padding::SameLower};
  }
  return Convolve(node, op, SwapChannels(node, node.Input(1), op.groups, rank), rank);
}

Term ReadAveragePool(Node& node) {
  ops::Pooling op = ReadPooling(node, ops::PoolingFunction::Average);
  op.count_padding = node.Flag("count_include_pad");
  const auto exceeds_one = [](const std::vector<int64_t>& list) {
    return std::ranges::any_of(list, [](int64_t entry) { return entry > 1; });
  };
  RequireSupported(!op.count_padding || !op.ceil_mode || !exceeds_one(op.window.dilations) ||
                       !exceeds_one(op.window.strides),
                   "count_include_pad with ceil_mode, strides and dilations is not supported, as "
                   "ONNX and ONNX Runtime count the last window differently");
  const int rank = DataRank(node, std::ssize(op.kernel));
  return AverageWindows(node.Input(0).MoveAxis(1, -1, rank), op, false).MoveAxis(-1, 1, rank);
}

/// Where each channel of each image starts in the flattened `x`, as [N, C, 1...].
Term PlaneOffsets(const Term& x, int rank) {
  const Term images = x.Size(0);
  const Term channels = x.Size(1);
  const Term numbers =
      (images * channels).Count().Reshape({images, channels, std::vector<int64_t>(rank - 2, 1)});
  return numbers * x.Volume(2);
}

Values ReadMaxPool(Node& node) {
  const ops::Pooling op = ReadPooling(node, ops::PoolingFunction::Max);
  const bool column_major = node.Flag("storage_order");
  const int rank = DataRank(node, std::ssize(op.kernel));
  const Term x = node.Input(0).MoveAxis(1, -1, rank);
  const Term maxima = x.Apply(op).MoveAxis(-1, 1, rank);
  if (!node.HasOutput(1)) {
    return {maxima};
  }
  const Term positions = x.Apply(ops::MaxPoolingIndices{op, column_major}).MoveAxis(-1, 1, rank);
  return {maxima, positions + PlaneOffsets(node.Input(0), rank)};
}

Term SpatialAxes(Node& node) {
  const Term x = node.Input(0);
  Require(!ShapeOf(x).HasRank() || RankOf(x) >= 2, "the data {} has no channels", ShapeOf(x));
  return x.Axes(2);
}

template <ops::ReduceFunction Function>
Term ReadGlobalPool(Node& node) {
  return node.Input(0).Reduce(Function, SpatialAxes(node));
}

/// The p-norm of the elements that `sum` adds up.
template <class Sum>
Term PoolNorm(Node& node, const Sum& sum) {
  const double p =
      node.Opset() < 2 ? node.Float("p", 2) : static_cast<double>(node.Integer("p", 2));
  Require(p > 0, "p={} is not positive", p);
  const Term x = node.FloatInput(0).Widened();
  const Term total = sum(p == 2 ? x * x : x.Apply(Abs).Apply(Power, p));
  const Term y = p == 2 ? total.Apply(Sqrt) : total.Apply(Power, 1 / p);
  return y.Cast(node.Input(0).Type());
}

Term ReadGlobalLpPool(Node& node) {
  return PoolNorm(
      node, [&](const Term& x) { return x.Reduce(ops::ReduceFunction::Sum, SpatialAxes(node)); });
}

Term ReadLpPool(Node& node) {
  const ops::Pooling op = ReadPooling(node, ops::PoolingFunction::Average);
  const int rank = DataRank(node, std::ssize(op.kernel));
  const double count = std::accumulate(op.kernel.begin(), op.kernel.end(), 1.0, std::multiplies());
  return PoolNorm(node, [&](const Term& x) {
    return (AverageWindows(x.OfRank(rank, "X").MoveAxis(1, -1), op, true) * count).MoveAxis(-1, 1);
  });
}

Term ReadMaxUnpool(Node& node) {
  const std::vector<int64_t> kernel = node.IntegerList("kernel_shape");
  Require(!kernel.empty() && kernel.size() <= Shape::kMaxRank - 2, "its kernel has {} axes",
          kernel.size());
  const int axes = static_cast<int>(kernel.size());
  const int rank = axes + 2;
  const Term x = node.Input(0).OfRank(rank, "X");
  const Term pads = ReadSizes(node, "pads", 2 * axes, 0);
  const Term sizes = (x.Sizes(2) - 1) * ReadSizes(node, "strides", axes, 1) +
                     ReadSizes(node, "kernel_shape", axes, 1) - pads.Slice(0, 0, axes) -
                     pads.Slice(0, axes, 2 * axes);
  const Term given = node.OptionalInput(2);
  const Term zeros =
      x.Number(0).Expand({given ? given.Reshape({rank}) : x.Sizes(0, 2).Append(0, sizes)});
  const Term indices = node.Input(1).FromStart().Reshape({x.Volume()});
  const Term flat = zeros.Reshape({zeros.Volume()})
                        .Apply(ops::ScatterElements{}, {indices, x.Reshape({x.Volume()})});
  return flat.Reshape({zeros.Sizes()});
}

Term ReadFusedConv(Node& node) {
  const Term y = ReadConv(node);
  const Term residual = node.OptionalInput(3);
  return FusedActivation(node, residual ? y + residual : y, node.FloatList("activation_params"));
}

constexpr Translation kWindowTable[] = {
    {"AveragePool", ReadAveragePool},
    {"Conv", ReadConv},
    {"ConvTranspose", ReadConvTranspose},
    {"GlobalAveragePool", ReadGlobalPool<ops::ReduceFunction::Mean>},
    {"GlobalLpPool", ReadGlobalLpPool},
    {"GlobalMaxPool", ReadGlobalPool<ops::ReduceFunction::Maximum>},
    {"LpPool", ReadLpPool},
    {"MaxPool", ReadMaxPool},
    {"MaxUnpool", ReadMaxUnpool},
    {"com.microsoft.FusedConv", ReadFusedConv},
};

}  // namespace

Term ReadSizes(Node& node, std::string_view name, int length, int64_t smallest) {
  std::vector<int64_t> list = node.IntegerList(name);
  Require(list.empty() || std::ssize(list) == length, "{} has {} entries and not {}", name,
          list.size(), length);
  for (const int64_t entry : list) {
    Require(entry >= smallest && std::in_range<int32_t>(entry), "{} has the entry {}", name, entry);
  }
  list.resize(length, smallest);
  return node.Integers(list);
}

void CheckKernelShape(const std::vector<int64_t>& kernel, const Term& weights) {
  const Shape& shape = ShapeOf(weights);
  const auto agrees = [](int64_t a, int64_t b) { return a == b || b == Shape::kUnknown; };
  Require(kernel.empty() || !shape.HasRank() ||
              std::ranges::equal(kernel, shape | std::views::drop(2), agrees),
          "kernel_shape is [{}], and the weights are {}", Join(kernel), shape);
}

ops::Window ReadWindow(Node& node, int rank, bool is_pooling) {
  using enum ops::Padding;
  ops::Window window{.strides = node.IntegerList("strides"),
                     .dilations = node.IntegerList("dilations"),
                     .padding = node.Choice<ops::Padding>("auto_pad", {{"NOTSET", Explicit},
                                                                       {"", Explicit},
                                                                       {"VALID", Explicit},
                                                                       {"SAME_UPPER", SameUpper},
                                                                       {"SAME_LOWER", SameLower}})};
  const std::vector<int64_t> pads = node.IntegerList("pads");
  const int spatial = rank - 2;
  Require(pads.empty() || std::ssize(pads) == 2 * spatial, "pads has {} entries for {} axes",
          pads.size(), spatial);
  const bool has_pads = std::ranges::any_of(pads, [](int64_t pad) { return pad != 0; });
  const bool is_automatic = window.padding != Explicit || node.String("auto_pad", "") == "VALID";
  Require(is_pooling || !has_pads || !is_automatic, "it has both pads and auto_pad");
  if (has_pads && !is_automatic) {
    window.pads_before.assign(pads.begin(), pads.begin() + spatial);
    window.pads_after.assign(pads.begin() + spatial, pads.end());
  }
  return window;
}

int ConvolutionRank(Node& node, const Term& weights) {
  const Term x = node.Input(0);
  const std::vector<int64_t> kernel = node.IntegerList("kernel_shape");
  const Shape& shape = ShapeOf(weights);
  const int rank = DataRank(
      node, kernel.empty() ? RankOf(shape.HasRank() ? weights : x) - 2 : std::ssize(kernel));
  RequireRank(weights, rank, "W");
  CheckKernelShape(kernel, weights);
  return rank;
}

ops::Pooling ReadPooling(Node& node, ops::PoolingFunction function) {
  std::vector<int64_t> kernel = node.IntegerList("kernel_shape");
  ops::Window window = ReadWindow(node, DataRank(node, std::ssize(kernel)), true);
  return {function, std::move(kernel), std::move(window), node.Flag("ceil_mode")};
}

Term AverageWindows(Term x, ops::Pooling op, bool divides_by_kernel) {
  x = CropForSamePadding(x, op);
  op.count_padding = op.count_padding || divides_by_kernel;
  if (!divides_by_kernel || !op.ceil_mode || op.window.strides.empty() ||
      op.window.padding != ops::Padding::Explicit) {
    return x.Apply(op);
  }
  // An average does not count an overhang, so that becomes padding. An empty batch gives the sizes.
  const Term sizes = x.Slice(0, 0, 0).Apply(op).Sizes(1);
  op.ceil_mode = false;
  op.window.pads_before.resize(op.kernel.size());
  op.window.pads_after.resize(op.kernel.size());
  for (size_t axis = 0; axis < op.kernel.size(); ++axis) {
    op.window.pads_after[axis] =
        CheckedAdd(op.window.pads_after[axis], op.window.strides[axis] - 1);
  }
  x = x.Apply(op);
  return x.Apply(ops::Slice{}, {sizes * 0, sizes, x.Axes(1)});
}

constexpr Translations kWindowOperators = kWindowTable;

}  // namespace tenon::onnx

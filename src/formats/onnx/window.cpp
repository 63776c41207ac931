// Convolution and pooling. ONNX has the channels on axis 1, so each is wrapped in transposes.
#include "formats/onnx/window.h"

#include <algorithm>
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

bool HasAutomaticPadding(Node& node) {
  const std::string_view mode = node.String("auto_pad", "");
  return !mode.empty() && mode != "NOTSET";
}

bool HasPads(Node& node) {
  return std::ranges::any_of(node.IntegerList("pads"), [](int64_t pad) { return pad != 0; });
}

/// `auto_pad` overrides `pads`. ONNX Runtime lets a pooling have both, and not a convolution.
ops::Window ReadAnyWindow(Node& node, int rank) {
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
  if (HasPads(node) && !HasAutomaticPadding(node)) {
    window.pads_before.assign(pads.begin(), pads.begin() + spatial);
    window.pads_after.assign(pads.begin() + spatial, pads.end());
  }
  return window;
}

/// `weights` are [O, C / groups, kernel...].
Values Convolve(Node& node, const Operator& op, const Term& weights, int rank) {
  const Term y = node.Add(op, {node.Input(0).MoveAxis(1, -1, rank), weights.MoveAxis(1, -1, rank),
                               node.OptionalInput(2)});
  return {y.MoveAxis(-1, 1, rank)};
}

Values ReadConv(Node& node) {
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

Values ReadConvTranspose(Node& node) {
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

Values ReadAveragePool(Node& node) {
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
  const Term x = node.Input(0).MoveAxis(1, -1, rank);
  return {CropForSamePadding(x, op).Apply(op).MoveAxis(-1, 1, rank)};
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
Values ReadGlobalPool(Node& node) {
  return {node.Input(0).Reduce(Function, SpatialAxes(node))};
}

/// The p-norm of the elements that `sum` adds up.
template <class Sum>
Values PoolNorm(Node& node, const Sum& sum) {
  const double p =
      node.Opset() < 2 ? node.Float("p", 2) : static_cast<double>(node.Integer("p", 2));
  Require(p > 0, "p={} is not positive", p);
  const Term x = node.Input(0).Widened();
  Require(IsFloat(x.Type()), "the data is {}, and must be floats", x.Type());
  const Term total = sum(p == 2 ? x * x : x.Apply(ops::UnaryFunction::Abs).Apply(Power, p));
  const Term y = p == 2 ? total.Apply(ops::UnaryFunction::Sqrt) : total.Apply(Power, 1 / p);
  return {y.Cast(node.Input(0).Type())};
}

Values ReadGlobalLpPool(Node& node) {
  return PoolNorm(
      node, [&](const Term& x) { return x.Reduce(ops::ReduceFunction::Sum, SpatialAxes(node)); });
}

/// The sum of each window of channels-last data.
Term SumWindows(const Term& x, const ops::Pooling& op) {
  double count = 1;
  for (const int64_t size : op.kernel) {
    count *= static_cast<double>(size);
  }
  return AverageWholeWindows(CropForSamePadding(x, op), op) * count;
}

Values ReadLpPool(Node& node) {
  const ops::Pooling op = ReadPooling(node, ops::PoolingFunction::Average);
  const int rank = DataRank(node, std::ssize(op.kernel));
  return PoolNorm(node, [&](const Term& x) {
    return SumWindows(x.OfRank(rank, "X").MoveAxis(1, -1), op).MoveAxis(-1, 1);
  });
}

Values ReadMaxUnpool(Node& node) {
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
  return {flat.Reshape({zeros.Sizes()})};
}

Values ReadFusedConv(Node& node) {
  const Term y(node, ReadConv(node)[0]);
  const Term residual = node.OptionalInput(3);
  return {FusedActivation(node, residual ? y + residual : y, node.FloatList("activation_params"))};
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

ops::Window ReadWindow(Node& node, int rank) {
  Require(!HasAutomaticPadding(node) || !HasPads(node), "it has both pads and auto_pad");
  return ReadAnyWindow(node, rank);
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
  ops::Window window = ReadAnyWindow(node, DataRank(node, std::ssize(kernel)));
  return {function, std::move(kernel), std::move(window), node.Flag("ceil_mode")};
}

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

Term AverageWholeWindows(Term x, ops::Pooling op) {
  op.count_padding = true;
  if (!op.ceil_mode || op.window.strides.empty() || op.window.padding != ops::Padding::Explicit) {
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

// Convolution and pooling. ONNX has the channels on axis 1, so each is wrapped in transposes.
#include "formats/onnx/window.h"

#include <algorithm>
#include <numeric>

#include "formats/onnx/node.h"
#include "tenon/ops/convolution.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/pooling.h"
#include "tenon/ops/reshaping.h"

namespace tenon::onnx {
namespace {

using enum ops::BinaryFunction;

std::vector<int> AxesInOrder(int rank) {
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

/// The rank of the data under a kernel of `spatial` axes.
int DataRank(Node& node, int64_t spatial) {
  Require(spatial > 0, "its kernel has no spatial axis");
  RequireSupported(spatial <= 3, "a kernel of {} spatial axes is not supported", spatial);
  const int rank = static_cast<int>(spatial) + 2;
  RequireRank(node.Input(0), rank, "X");
  return rank;
}

/// `weights` are [O, C / groups, kernel...].
Values Convolve(Node& node, const Operator& op, const Value* weights, int rank) {
  const Value* y = node.Add(op, {ToChannelsLast(node, node.Input(0), rank),
                                 ToChannelsLast(node, weights, rank), node.OptionalInput(2)});
  return {ToChannelsFirst(node, y, rank)};
}

Values ReadConv(Node& node) {
  const int rank = ConvolutionRank(node, node.Input(1));
  const ops::Convolution op{.window = ReadWindow(node, rank), .groups = node.Integer("group", 1)};
  return Convolve(node, op, node.Input(1), rank);
}

/// From [C, O / groups, kernel...] to [O, C / groups, kernel...].
const Value* SwapChannels(Node& node, const Value* weights, int64_t groups, int rank) {
  Require(groups >= 1, "the number of groups is {}", groups);
  const Value* kernel = node.Add(ops::Shape{.begin = 2}, {weights});
  const Value* inputs = node.Binary(Divide, node.Dimension(weights, 0), node.Integers({groups}));
  const Value* grouped = node.ReshapeToParts(
      weights, {node.Integers({groups}), inputs, node.Dimension(weights, 1), kernel});
  std::vector<int> axes = AxesInOrder(rank + 1);
  std::swap(axes[1], axes[2]);
  return node.ReshapeToParts(node.Transpose(grouped, std::move(axes)),
                             {node.Integers({-1}), inputs, kernel});
}

Values ReadConvTranspose(Node& node) {
  const int rank = ConvolutionRank(node, node.Input(1));
  ops::TransposedConvolution op{ReadWindow(node, rank), node.Integer("group", 1),
                                node.IntegerList("output_padding"),
                                node.IntegerList("output_shape")};
  // Before opset 11 the specification and the runtimes disagree on where an odd element goes.
  RequireSupported(
      node.Opset() >= 11 || (op.output_size.empty() && op.window.padding == ops::Padding::Explicit),
      "auto_pad and output_shape are not supported before opset 11");
  if (!op.output_size.empty() && op.window.padding == ops::Padding::Explicit) {
    op.window = {op.window.strides, op.window.dilations, ops::Padding::SameLower};
  }
  return Convolve(node, op, SwapChannels(node, node.Input(1), op.groups, rank), rank);
}

Values ReadAveragePool(Node& node) {
  ops::Pooling op = ReadPooling(node, ops::PoolingFunction::Average);
  op.count_padding = node.Flag("count_include_pad");
  const int rank = DataRank(node, std::ssize(op.kernel));
  return {ToChannelsFirst(node, node.Add(op, {ToChannelsLast(node, node.Input(0), rank)}), rank)};
}

/// Where each channel of each image starts in the flattened `x`, as [N, C, 1...].
const Value* PlaneOffsets(Node& node, const Value* x, int rank) {
  const Value* images = node.Dimension(x, 0);
  const Value* channels = node.Dimension(x, 1);
  const Value* numbers =
      node.ReshapeToParts(node.Count(node.Binary(Multiply, images, channels)),
                          {images, channels, node.Integers(std::vector<int64_t>(rank - 2, 1))});
  const Value* sizes = node.Add(ops::Shape{.begin = 2}, {x});
  return node.Binary(Multiply, numbers, node.Reduce(ops::ReduceFunction::Product, sizes, {0}));
}

Values ReadMaxPool(Node& node) {
  const ops::Pooling op = ReadPooling(node, ops::PoolingFunction::Max);
  const bool column_major = node.Flag("storage_order");
  const int rank = DataRank(node, std::ssize(op.kernel));
  const Value* x = ToChannelsLast(node, node.Input(0), rank);
  const Value* maxima = ToChannelsFirst(node, node.Add(op, {x}), rank);
  if (!node.HasOutput(1)) {
    return {maxima};
  }
  const Value* positions =
      ToChannelsFirst(node, node.Add(ops::MaxPoolingIndices{op, column_major}, {x}), rank);
  return {maxima, node.Binary(Add, positions, PlaneOffsets(node, node.Input(0), rank))};
}

template <ops::ReduceFunction Function>
Values ReadGlobalPool(Node& node) {
  const Value* x = node.Input(0);
  Require(RankOf(x) >= 2, "the data {} has no channels", ShapeOf(x));
  const std::vector<int> axes = AxesInOrder(RankOf(x));
  return {node.Reduce(Function, x, {axes.begin() + 2, axes.end()})};
}

constexpr Translation kTranslations[] = {
    {"AveragePool", ReadAveragePool},
    {"Conv", ReadConv},
    {"ConvTranspose", ReadConvTranspose},
    {"GlobalAveragePool", ReadGlobalPool<ops::ReduceFunction::Mean>},
    {"GlobalMaxPool", ReadGlobalPool<ops::ReduceFunction::Maximum>},
    {"MaxPool", ReadMaxPool},
};

}  // namespace

const Value* ToChannelsLast(Node& node, const Value* x, int rank) {
  std::vector<int> axes = AxesInOrder(rank);
  std::rotate(axes.begin() + 1, axes.begin() + 2, axes.end());
  return node.Transpose(x, std::move(axes));
}

const Value* ToChannelsFirst(Node& node, const Value* x, int rank) {
  std::vector<int> axes = AxesInOrder(rank);
  std::rotate(axes.begin() + 1, axes.end() - 1, axes.end());
  return node.Transpose(x, std::move(axes));
}

ops::Window ReadWindow(Node& node, int rank) {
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
  if (std::ranges::any_of(pads, [](int64_t pad) { return pad != 0; })) {
    Require(window.padding == Explicit && node.String("auto_pad", "") != "VALID",
            "it has both pads and auto_pad");
    window.pads_before.assign(pads.begin(), pads.begin() + spatial);
    window.pads_after.assign(pads.begin() + spatial, pads.end());
  }
  return window;
}

int ConvolutionRank(Node& node, const Value* weights) {
  const Value* x = node.Input(0);
  const std::vector<int64_t> kernel = node.IntegerList("kernel_shape");
  const Shape& shape = ShapeOf(weights);
  const int rank = DataRank(
      node, kernel.empty() ? RankOf(shape.HasRank() ? weights : x) - 2 : std::ssize(kernel));
  RequireRank(weights, rank, "W");
  for (int axis = 2; axis < shape.Rank() && !kernel.empty(); ++axis) {
    Require(shape[axis] == Shape::kUnknown || shape[axis] == kernel[axis - 2],
            "kernel_shape is [{}], and the weights are {}", Join(kernel), shape);
  }
  return rank;
}

ops::Pooling ReadPooling(Node& node, ops::PoolingFunction function) {
  std::vector<int64_t> kernel = node.IntegerList("kernel_shape");
  ops::Window window = ReadWindow(node, DataRank(node, std::ssize(kernel)));
  return {function, std::move(kernel), std::move(window), node.Flag("ceil_mode")};
}

std::span<const Translation> WindowOperators() {
  return kTranslations;
}

}  // namespace tenon::onnx

// Convolutions and matrix products.
#include <algorithm>

#include "base/arithmetic.h"
#include "formats/armnn/node.h"
#include "tenon/ops/convolution.h"
#include "tenon/ops/linear_algebra.h"
#include "tenon/ops/matmul.h"

namespace tenon::armnn {
namespace {

constexpr int kWeights = 1;
constexpr int kBias = 2;

/// Older releases keep weights and biases in the layer's table, one field after their slot's
/// number.
bool IsInLayer(const Node& node, int slot) {
  return node.Table().Has(slot + 1);
}

Operand Parameter(Node& node, int slot) {
  return IsInLayer(node, slot) ? node.Stored(node.Table().Table(slot + 1))
                               : node.InputOperand(slot);
}

/// Under float data, weights that were narrowed to save space are widened again.
Term SuitingData(Node& node, const Term& weights) {
  const DataType type = node.Input(0).Type();
  return IsFloat(type) ? Convert(weights, {type}) : weights;
}

Term ReadWeights(Node& node, int rank) {
  return SuitingData(node, Term(node, Parameter(node, kWeights).value).OfRank(rank, "weights"));
}

/// Null unless the descriptor's field `enabled_id` asks for one.
Term ReadBias(Node& node, int enabled_id, const Term& weights) {
  if (!node.Flag(enabled_id)) {
    return nullptr;
  }
  const Operand operand = Parameter(node, kBias);
  const Term bias = Term(node, operand.value).AsVector();
  const TensorInfo& data = node.Input(0)->Info();
  if (IsFloat(data.type)) {
    RequireSupported(bias.Type() != DataType::Int32, "an int32 bias under {} data is not supported",
                     data.type);
    return Convert(bias, {data.type});
  }
  if (!data.quantization || !operand.declared || bias.Type() != DataType::Int32) {
    return bias;
  }
  return InUnitsOfSums(bias, operand.declared->scales, data.quantization,
                       weights->Info().quantization);
}

/// A descriptor starts with pairs of pads, and then strides and dilations, the innermost axis
/// first.
ops::Window ReadWindow(const Node& node, int axes, bool has_dilations = true) {
  ops::Window window;
  for (int axis = axes - 1; axis >= 0; --axis) {
    window.pads_before.push_back(node.Size(2 * axis));
    window.pads_after.push_back(node.Size(2 * axis + 1));
    window.strides.push_back(node.Size(2 * axes + axis));
    window.dilations.push_back(has_dilations ? node.Size(3 * axes + axis, 1) : 1);
  }
  return window;
}

Values Convolve(Node& node, const Operator& op, const Term& weights, int bias_id, Layout layout) {
  const Term x = ToChannelsLast(node.Input(0, RankOf(weights)), layout);
  return {
      FromChannelsLast(node.Compute(op, {x, weights, ReadBias(node, bias_id, weights)}), layout)};
}

constexpr int kBiasEnabled2d = 8;
constexpr int kLayout2d = 9;

Values ReadConvolution2d(Node& node) {
  const Layout layout = node.ReadLayout(kLayout2d, Layout::ChannelsFirst);
  const Term weights = ToChannelsLast(ReadWeights(node, 4), layout);
  return Convolve(node, ops::Convolution{ReadWindow(node, 2)}, weights, kBiasEnabled2d, layout);
}

Values ReadConvolution3d(Node& node) {
  constexpr int kBiasEnabled = 12;
  constexpr int kLayout = 13;
  const Term weights = ReadWeights(node, 5).MoveAxis(4, 0);
  return Convolve(node, ops::Convolution{ReadWindow(node, 3)}, weights, kBiasEnabled,
                  node.ReadLayout(kLayout));
}

/// They are [multiplier, channels, H, W], and any list of scales is by output channel.
Term ReadOldDepthwiseWeights(Node& node) {
  ConstantEntry constant = ParseConstant(node.Table().Table(kWeights + 1));
  constant.tensor.axis = 0;
  const Term stored = node.Plain(constant).OfRank(4, "weights");
  const Term weights = stored.Transpose({1, 0, 2, 3}).Reshape({-1, stored.Sizes(2), 1});
  return SuitingData(node, Relabel(weights, constant.tensor.GetEncoding()));
}

Values ReadDepthwiseConvolution2d(Node& node) {
  const Layout layout = node.ReadLayout(kLayout2d, Layout::ChannelsFirst);
  const bool is_old =
      IsInLayer(node, kWeights) && node.GetReading().model.has_old_depthwise_weights;
  const Term weights =
      is_old ? ReadOldDepthwiseWeights(node) : ReadWeights(node, 4).Transpose({3, 1, 2, 0});
  const int64_t channels = ShapeOf(node.Input(0, 4))[layout == Layout::ChannelsFirst ? 1 : 3];
  RequireSupported(channels != Shape::kUnknown, "an unknown number of channels is not supported");
  return Convolve(node, ops::Convolution{ReadWindow(node, 2), channels}, weights, kBiasEnabled2d,
                  layout);
}

/// The declared output decides where the result ends, whatever the padding after it says.
void FitDeclaredOutput(Node& node, ops::TransposedConvolution& op, const Shape& weights,
                       Layout layout) {
  const Shape input = node.WrittenShape(0);
  const Shape output = node.OutputShape();
  op.output_padding = {0, 0};
  for (int index = 0; index < 2 && input.Rank() == 4 && output.Rank() == 4; ++index) {
    const int axis = index + (layout == Layout::ChannelsFirst ? 2 : 1);
    if (std::min({input[axis], output[axis], weights[index + 1]}) == Shape::kUnknown) {
      continue;
    }
    const int64_t full =
        CheckedAdd(CheckedMultiply(input[axis] - 1, op.window.strides[index]), weights[index + 1]);
    const int64_t excess = full - op.window.pads_before[index] - output[axis];
    op.window.pads_after[index] = std::max<int64_t>(excess, 0);
    op.output_padding[index] = std::max<int64_t>(-excess, 0);
  }
}

Values ReadTransposeConvolution2d(Node& node) {
  constexpr int kBiasEnabled = 6;
  constexpr int kLayout = 7;
  const Layout layout = node.ReadLayout(kLayout, Layout::ChannelsFirst);
  const Term weights = ToChannelsLast(ReadWeights(node, 4), layout);
  ops::TransposedConvolution op{ReadWindow(node, 2, /*has_dilations=*/false)};
  FitDeclaredOutput(node, op, ShapeOf(weights), layout);
  return Convolve(node, op, weights, kBiasEnabled, layout);
}

Values ReadFullyConnected(Node& node) {
  constexpr int kBiasEnabled = 0;
  const ops::MatMul op{.transpose_b = node.Flag(1)};
  const Term weights = ReadWeights(node, 2);
  const int depth_axis = op.transpose_b ? 1 : 0;
  Term x = node.Input(0);
  if (ShapeOf(x).Rank() != 2) {
    x = x.Reshape({-1, weights.Size(depth_axis)});
  }
  return {node.Compute(op, {x, weights, ReadBias(node, kBiasEnabled, weights)})};
}

/// The transposed matrices of cofactors.
Term Adjugate(Node& node, const Term& x) {
  // All the minors are held at once, which takes the fourth power of this.
  constexpr int64_t kLargestSize = 64;
  const int rank = RankOf(x);
  const int64_t size = ShapeOf(x)[rank - 1];
  RequireSupported(size >= 2 && size <= kLargestSize,
                   "the adjoint of {} is not supported: it must have 2 to {} columns", ShapeOf(x),
                   kLargestSize);
  Require(ShapeOf(x)[rank - 2] == size, "{} has no adjoint, as it is not square", ShapeOf(x));
  std::vector<int64_t> others;
  std::vector<float> signs;
  for (int64_t row = 0; row < size; ++row) {
    for (int64_t column = 0; column < size; ++column) {
      signs.push_back((row + column) % 2 == 0 ? 1 : -1);
      if (column != row) {
        others.push_back(column);
      }
    }
  }
  const Term kept = node.Integers(others).Reshape({size, size - 1});
  const Term minors = x.Gather(rank - 1, kept).Gather(rank - 2, kept).MoveAxis(-2, -4);
  return minors.Apply(ops::Determinant{}) * node.Floats(signs).Reshape({size, size});
}

Values ReadBatchMatMul(Node& node) {
  constexpr int kAdjoints = 2;
  constexpr int kLayouts = 4;
  const Layout layout = node.ReadLayout(kLayouts, Layout::ChannelsFirst);
  RequireSupported(layout == node.ReadLayout(kLayouts + 1, Layout::ChannelsFirst),
                   "inputs in different data layouts are not supported");
  // With the channels last, the matrices lie on the two axes before them.
  const bool is_last = layout == Layout::ChannelsLast;
  const bool has_adjoint = node.Flag(kAdjoints) || node.Flag(kAdjoints + 1);
  Values operands;
  for (int slot = 0; slot < 2; ++slot) {
    Term x = is_last ? node.Input(slot).MoveAxis(-1, -3) : node.Input(slot);
    Require(RankOf(x) >= 2, "input {} has the shape {}, and must hold matrices", slot, ShapeOf(x));
    Require(!node.Flag(slot) || !node.Flag(kAdjoints + slot),
            "input {} cannot be both transposed and adjoint", slot);
    x = has_adjoint ? Real(x) : x;
    operands.push_back(node.Flag(kAdjoints + slot) ? Adjugate(node, x) : x);
  }
  const ops::MatMul op{node.Flag(0), node.Flag(1)};
  const Term y = has_adjoint ? node.Encoded(node.Add(op, operands)) : node.Compute(op, operands);
  return {is_last ? y.MoveAxis(-3, -1) : y};
}

constexpr Translation kWeightedTable[] = {
    {"BatchMatMul", ReadBatchMatMul, 6},
    {"Convolution2d", ReadConvolution2d, 10},
    {"Convolution3d", ReadConvolution3d, 14},
    {"DepthwiseConvolution2d", ReadDepthwiseConvolution2d, 10},
    {"FullyConnected", ReadFullyConnected, 3},
    {"TransposeConvolution2d", ReadTransposeConvolution2d, 8},
};

}  // namespace

constexpr Translations kWeightedLayers = kWeightedTable;

}  // namespace tenon::armnn

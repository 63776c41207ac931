// Convolutions and matrix products.
#include <array>
#include <cmath>
#include <cstring>

#include "formats/tflite/node.h"
#include "tenon/ops/conversion.h"
#include "tenon/ops/convolution.h"
#include "tenon/ops/matmul.h"

namespace tenon::tflite {
namespace {

/// TensorFlow Lite's limit on the error in a bias's scale, as a fraction of the output's scale.
constexpr double kBiasScaleTolerance = 0.02;

/// Input 1. Under float data, weights that were narrowed to save space are widened again.
const Value* ReadWeights(Node& node, int data_slot = 0) {
  const DataType type = TypeOf(node.Input(data_slot));
  const Value* weights = node.Input(1);
  if (!IsFloat(type)) {
    return weights;
  }
  if (IsFloat(TypeOf(weights))) {
    return node.Cast(weights, type);
  }
  // Early converters stored signed weights in tensors that they marked as uint8.
  RequireSupported(TypeOf(weights) == DataType::Int8,
                   "weights of {} under float data are not supported", TypeOf(weights));
  return node.Add(ops::Dequantize{type}, {weights});
}

/// A quantized bias is added to the sums as it is stored, so it must be in their units.
void CheckBiasScales(Node& node, int data_slot, int bias_slot) {
  const TensorEntry& bias = node.InputEntry(bias_slot);
  const Quantization& weights = node.Input(1)->Info().quantization;
  const double input_scale = node.Input(data_slot)->Info().quantization.Scale();
  const double output_scale = node.OutputEncoding().quantization.Scale();
  const int64_t count = std::ssize(bias.scales);
  Require(count <= 1 || !weights.IsPerAxis() || count == weights.Count(),
          "the bias has {} scales, and the weights have {}", count, weights.Count());
  for (int64_t channel = 0; count > 0 && channel < std::max(count, weights.Count()); ++channel) {
    const double scale = bias.scales[count == 1 ? 0 : channel];
    const double expected = input_scale * weights.Scale(channel);
    Require(std::abs(scale - expected) <= kBiasScaleTolerance * output_scale,
            "the bias's scale {:g} is not the input's scale times the weights' scale, {:g}", scale,
            expected);
  }
  for (const int64_t zero_point : bias.zero_points) {
    Require(zero_point == 0, "the bias has the zero point {} and not 0", zero_point);
  }
}

/// Null if there is none.
const Value* ReadBias(Node& node, int data_slot = 0, int bias_slot = 2) {
  const Value* bias = node.OptionalInput(bias_slot);
  if (bias == nullptr) {
    return nullptr;
  }
  const TensorInfo& input = node.Input(data_slot)->Info();
  if (input.quantization) {
    CheckBiasScales(node, data_slot, bias_slot);
  } else if (IsFloat(input.type) && IsFloat(TypeOf(bias))) {
    bias = node.Cast(bias, input.type);
  }
  return node.AsVector(bias);
}

/// The dilations are the options from `dilation_id`, the width's first.
ops::Window ReadWindow2d(Node& node, int dilation_id) {
  constexpr Field<int32_t> kStrideWidth{1};
  constexpr Field<int32_t> kStrideHeight{2};
  RequireRank(node.Input(0), 4, "data");
  RequireRank(node.Input(1), 4, "weights");
  return {.strides = {node.Option(kStrideHeight), node.Option(kStrideWidth)},
          .dilations = {node.Option(Field<int32_t>{dilation_id + 1, 1}),
                        node.Option(Field<int32_t>{dilation_id, 1})},
          .padding = node.ReadPadding()};
}

Values ReadConv2d(Node& node) {
  constexpr int kActivation = 3;
  constexpr int kDilations = 4;
  constexpr int kBiasType = 6;
  node.Ignore(kBiasType);  // It repeats the type of the bias.
  const ops::Window window = ReadWindow2d(node, kDilations);
  const int64_t channels_per_group = node.InputSize(1, 3);
  Require(channels_per_group > 0, "the weights have no channels");
  const ops::Convolution op{window,
                            std::max<int64_t>(node.InputSize(0, 3) / channels_per_group, 1)};
  const Value* y = node.Compute(op, {node.Input(0), ReadWeights(node), ReadBias(node)});
  return {node.Activate(y, kActivation)};
}

Values ReadDepthwiseConv2d(Node& node) {
  constexpr int kDepthMultiplier = 3;
  constexpr int kActivation = 4;
  constexpr int kDilations = 5;
  node.Ignore(kDepthMultiplier);  // Converters have written wrong ones, so the shapes decide.
  const ops::Convolution op{ReadWindow2d(node, kDilations), node.InputSize(0, 3)};
  const Value* weights = node.Transpose(ReadWeights(node), {3, 1, 2, 0});
  return {node.Activate(node.Compute(op, {node.Input(0), weights, ReadBias(node)}), kActivation)};
}

Values ReadConv3d(Node& node) {
  constexpr int kStrides = 1;
  constexpr int kActivation = 4;
  constexpr int kDilations = 5;
  // Three options in the order depth, width, height.
  const auto triple = [&](int id, int32_t fallback) -> std::vector<int64_t> {
    return {node.Option(Field{id, fallback}), node.Option(Field{id + 2, fallback}),
            node.Option(Field{id + 1, fallback})};
  };
  RequireRank(node.Input(0), 5, "data");
  const ops::Convolution op{{.strides = triple(kStrides, 0),
                             .dilations = triple(kDilations, 1),
                             .padding = node.ReadPadding()}};
  const Value* weights = node.Transpose(ReadWeights(node), {4, 0, 1, 2, 3});
  return {node.Activate(node.Compute(op, {node.Input(0), weights, ReadBias(node)}), kActivation)};
}

/// The file gives the result's size, and the data must be what a convolution would make of that.
Values ReadTransposeConv(Node& node) {
  constexpr Field<int32_t> kStrideWidth{1};
  constexpr Field<int32_t> kStrideHeight{2};
  constexpr int kActivation = 3;
  constexpr int kBiasType = 4;
  constexpr int kData = 2;
  node.Ignore(kBiasType);
  RequireRank(node.Input(kData), 4, "data");
  RequireRank(node.Input(1), 4, "weights");
  const std::vector<int64_t> shape = ConstantIntegers(node.Input(0), "output shape");
  Require(shape.size() == 4, "the output shape has {} entries, and not 4", shape.size());
  const bool is_same = node.ReadPadding() != ops::Padding::Explicit;
  const ops::TransposedConvolution op{
      .window = {.strides = {node.Option(kStrideHeight), node.Option(kStrideWidth)},
                 .padding = ops::Padding::SameUpper},
      .output_size = {shape[1], shape[2]}};
  const Value* y =
      node.Compute(op, {node.Input(kData), ReadWeights(node, kData), ReadBias(node, kData, 3)});
  for (const int axis : {1, 2}) {
    const int64_t room = shape[axis] - (is_same ? 1 : node.InputSize(1, axis));
    const int64_t size = ShapeOf(node.Input(kData))[axis];
    RequireSupported(size != Shape::kUnknown,
                     "data of an unknown height or width is not supported");
    Require(room >= 0 && room / op.window.strides[axis - 1] + 1 == size,
            "the output shape [{}] does not go with the data {}", Join(shape),
            ShapeOf(node.Input(kData)));
  }
  return {node.Activate(y, kActivation)};
}

/// MediaPipe's operator. Its options are a C struct of the padding and the two strides.
Values ReadConvolution2dTransposeBias(Node& node) {
  constexpr int32_t kSame = 1;
  constexpr int32_t kValid = 2;
  std::array<int32_t, 3> fields{};
  Require(node.CustomOptions().size() == sizeof(fields), "its options have {} bytes, and not {}",
          node.CustomOptions().size(), sizeof(fields));
  std::memcpy(fields.data(), node.CustomOptions().data(), sizeof(fields));
  const auto [padding, stride_width, stride_height] = fields;
  Require(padding == kSame || padding == kValid, "there is no padding number {}", padding);
  RequireRank(node.Input(0), 4, "data");
  const ops::TransposedConvolution op{
      {.strides = {stride_height, stride_width},
       .padding = padding == kSame ? ops::Padding::SameUpper : ops::Padding::Explicit}};
  return {node.Compute(op, {node.Input(0), ReadWeights(node), ReadBias(node)})};
}

Values ReadFullyConnected(Node& node) {
  constexpr int kActivation = 0;
  constexpr Field<int8_t> kWeightsFormat{1};
  constexpr Field<bool> kKeepDimensions{2};
  constexpr int kAsymmetricInputs = 3;
  constexpr int kBiasType = 4;
  node.Ignore(kAsymmetricInputs);  // Float data is never quantized on the way in.
  node.Ignore(kBiasType);
  RequireSupported(node.Option(kWeightsFormat) == 0, "shuffled weights are not supported");
  RequireRank(node.Input(1), 2, "weights");
  const Value* x = node.Input(0);
  const bool is_matrix = ShapeOf(x).Rank() == 2 && ShapeOf(x)[1] == node.InputSize(1, 1);
  if (!node.Option(kKeepDimensions) && !is_matrix) {
    x = node.ReshapeToParts(x, {node.Integers({-1}), node.Dimension(node.Input(1), 1)});
  }
  const Value* y =
      node.Compute(ops::MatMul{.transpose_b = true}, {x, ReadWeights(node), ReadBias(node)});
  return {node.Activate(y, kActivation)};
}

Values ReadBatchMatMul(Node& node) {
  constexpr Field<bool> kTransposeA{0};
  constexpr Field<bool> kTransposeB{1};
  constexpr int kAsymmetricInputs = 2;
  node.Ignore(kAsymmetricInputs);
  const ops::MatMul op{node.Option(kTransposeA), node.Option(kTransposeB)};
  return {node.Compute(op, {node.Input(0), ReadWeights(node)})};
}

constexpr Translation kTranslations[] = {
    {"BATCH_MATMUL", ReadBatchMatMul, OptionsType::BatchMatMul},
    {"CONV_2D", ReadConv2d, OptionsType::Conv2d},
    {"CONV_3D", ReadConv3d, OptionsType::Conv3d},
    {"Convolution2DTransposeBias", ReadConvolution2dTransposeBias, OptionsType::None, true},
    {"DEPTHWISE_CONV_2D", ReadDepthwiseConv2d, OptionsType::DepthwiseConv2d},
    {"FULLY_CONNECTED", ReadFullyConnected, OptionsType::FullyConnected},
    {"TRANSPOSE_CONV", ReadTransposeConv, OptionsType::TransposeConv},
};

}  // namespace

std::span<const Translation> WeightedOperators() {
  return kTranslations;
}

}  // namespace tenon::tflite

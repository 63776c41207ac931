// Convolutions and matrix products.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "formats/tflite/dynamic_range.h"
#include "formats/tflite/node.h"
#include "formats/tflite/weights.h"
#include "tenon/ops/convolution.h"
#include "tenon/ops/matmul.h"
#include "tenon/ops/movement.h"

namespace tenon::tflite {
namespace {

/// TensorFlow Lite's limit on the error in a bias's scale, as a fraction of the output's scale.
constexpr double kBiasScaleTolerance = 0.02;

/// Input 1. Under float data, weights that were narrowed to save space are widened again.
Term ReadWeights(Node& node, int data_slot = 0) {
  const DataType type = node.Input(data_slot).Type();
  if (!IsFloat(type)) {
    return node.Input(data_slot)->Info().quantization ? WidenedInput(node, 1) : node.Input(1);
  }
  RequireSupported(node.BlockInput(1).Type() != DataType::UInt8 || HoldsSignedBytes(node, 1),
                   "weights of uint8 with a zero point under float data are not supported");
  return RealInput(node, 1, type);
}

/// A quantized bias is added to the sums as it is stored, whatever scale it declares. A wrong
/// scale is refused where all of LiteRT's kernels refuse it: with one scale for the weights, in a
/// convolution of uint8 and in a fully connected layer with int16 data or results. XNNPACK runs a
/// fully connected layer of bytes, which only the built-in kernels refuse.
void CheckQuantizedBias(Node& node, int data_slot, int bias_slot) {
  const TensorEntry& bias = node.InputEntry(bias_slot);
  const std::vector<float>& weight_scales = node.InputEntry(1).scales;
  const TensorInfo& data = node.Input(data_slot)->Info();
  const bool is_convolution = node.InputEntry(1).shape.size() == 4;
  const bool is_checked = is_convolution ? data.type == DataType::UInt8
                                         : data.type == DataType::Int16 ||
                                               node.OutputEncoding().type == DataType::Int16;
  Require(bias.scales.size() <= 1 || std::ranges::count(bias.shape, std::ssize(bias.scales)) > 0,
          "the bias has {} scales, and not one or one for each value", bias.scales.size());
  if (is_checked && bias.scales.size() == 1 && weight_scales.size() == 1) {
    const double expected = static_cast<double>(data.quantization.Scale()) * weight_scales[0];
    Require(std::abs(bias.scales[0] - expected) <=
                kBiasScaleTolerance * node.OutputEncoding().quantization.Scale(),
            "the bias's scale {:g} is not the input's scale times the weights' scale, {:g}",
            bias.scales[0], expected);
  }
  for (const int64_t zero_point : bias.zero_points) {
    Require(zero_point == 0, "the bias has the zero point {} and not 0", zero_point);
  }
}

/// Null if there is none.
Term ReadBias(Node& node, int data_slot = 0, int bias_slot = 2) {
  Term bias = node.OptionalInput(bias_slot);
  if (bias == nullptr) {
    return nullptr;
  }
  const TensorInfo& input = node.Input(data_slot)->Info();
  if (input.quantization) {
    CheckQuantizedBias(node, data_slot, bias_slot);
  } else if (IsFloat(input.type) && IsFloat(bias.Type())) {
    bias = bias.Cast(input.type);
  }
  return bias.AsVector();
}

/// The dilations are the options from `dilation_id`, the width's first.
ops::Window ReadWindow2d(Node& node, int dilation_id) {
  RequireRank(node.Input(0), 4, "data");
  RequireRank(node.Input(1), 4, "weights");
  ops::Window window = node.ReadImageWindow();
  window.dilations = {node.Option(Field{dilation_id + 1, 1}), node.Option(Field{dilation_id, 1})};
  return window;
}

Values ReadConv2d(Node& node) {
  constexpr Field<Activation> kActivation{3};
  constexpr int kDilations = 4;
  constexpr int kBiasType = 6;
  node.Ignore(kBiasType);  // It repeats the type of the bias.
  const ops::Window window = ReadWindow2d(node, kDilations);
  const int64_t channels_per_group = node.InputSize(1, 3);
  Require(channels_per_group > 0, "the weights have no channels");
  const ops::Convolution op{window,
                            std::max<int64_t>(node.InputSize(0, 3) / channels_per_group, 1)};
  const Term bias = ReadBias(node);
  const bool is_depthwise = op.groups > 1 && channels_per_group == 1;
  const Term y =
      !is_depthwise && IsDynamicRange(node, 0, bias)
          ? ConvolveDynamicRange(node, op, bias)
          : node.Compute(op, {RoundedIfDynamicRange(node, 0, bias), ReadWeights(node), bias});
  return {Activate(y, node.Option(kActivation))};
}

Values ReadDepthwiseConv2d(Node& node) {
  constexpr int kDepthMultiplier = 3;
  constexpr Field<Activation> kActivation{4};
  constexpr int kDilations = 5;
  node.Ignore(kDepthMultiplier);  // Converters have written wrong ones, so the shapes decide.
  const ops::Convolution op{ReadWindow2d(node, kDilations), node.InputSize(0, 3)};
  const Term weights = ReadWeights(node).Transpose({3, 1, 2, 0});
  const Term bias = ReadBias(node);
  const Term y = node.Compute(op, {RoundedIfDynamicRange(node, 3, bias), weights, bias});
  return {Activate(y, node.Option(kActivation))};
}

constexpr Field<Activation> kConv3dActivation{4};

ops::Window ReadWindow3d(Node& node) {
  constexpr int kStrides = 1;
  constexpr int kDilations = 5;
  // Three options in the order depth, width, height.
  const auto triple = [&](int id, int32_t fallback) -> std::vector<int64_t> {
    return {node.Option(Field{id, fallback}), node.Option(Field{id + 2, fallback}),
            node.Option(Field{id + 1, fallback})};
  };
  return {.strides = triple(kStrides, 0),
          .dilations = triple(kDilations, 1),
          .padding = node.ReadPadding()};
}

Values ReadConv3d(Node& node) {
  RequireRank(node.Input(0), 5, "data");
  const ops::Convolution op{ReadWindow3d(node)};
  const Term weights = ReadWeights(node).Transpose({4, 0, 1, 2, 3});
  const Term y = node.Compute(op, {node.Input(0), weights, ReadBias(node)});
  return {Activate(y, node.Option(kConv3dActivation))};
}

constexpr int kTransposedData = 2;

/// Input 0 is the result's shape, and the data must be what a convolution would make of that.
Term ConvolveTransposed(Node& node, ops::Window window, const Term& weights) {
  const int count = static_cast<int>(window.strides.size());
  const Term x = node.Input(kTransposedData);
  RequireRank(x, count + 2, "data");
  RequireRank(weights, count + 2, "weights");
  Require(std::ranges::min(window.strides) > 0, "a stride is not positive");
  const Term bias = ReadBias(node, kTransposedData, 3);
  const Values inputs = {count == 2 ? RoundedIfDynamicRange(node, 0, bias, kTransposedData) : x,
                         weights, bias};
  const Term strides = node.Integers(window.strides);
  Term sizes = node.IntegerInput(0).Reshape({count + 2}).Slice(0, 1, count + 1);
  const Term last_input = x.Sizes(1, count + 1) - 1;
  const Term reach = (weights.Sizes(1, count + 1) - 1) * node.Integers(window.dilations);
  const Term last = sizes - 1;
  const Term room = window.padding == ops::Padding::Explicit ? last - reach : last;
  const Term fits = room.Apply(FloorDivide, strides).Is(Equal, last_input);
  sizes = sizes.Checked(fits, "the output shape does not go with the data");
  if (sizes->GetConstant() != nullptr) {
    window.padding = ops::Padding::SameUpper;
    return node.Compute(ops::TransposedConvolution{.window = window,
                                                   .output_size = ConstantIntegers(sizes, "shape")},
                        inputs);
  }
  // The largest result that the data could have is computed, and the run's shape is cut from it.
  window.padding = ops::Padding::Explicit;
  const ops::TransposedConvolution op{.window = window,
                                      .output_padding = ConstantIntegers(strides - 1, "strides")};
  const Term full_last = last_input * strides + reach;
  const Term cut = (full_last - last).AtLeast(0);
  const Term starts = cut / 2;
  return node.Add(ops::Slice{}, {node.Compute(op, inputs), starts, starts + sizes,
                                 node.Integers({count}).Count() + 1});
}

Values ReadTransposeConv(Node& node) {
  constexpr Field<Activation> kActivation{3};
  constexpr int kBiasType = 4;
  node.Ignore(kBiasType);
  ops::Window window = node.ReadImageWindow();
  window.dilations = {1, 1};
  const Term y = ConvolveTransposed(node, window, ReadWeights(node, kTransposedData));
  return {Activate(y, node.Option(kActivation))};
}

Values ReadConv3dTranspose(Node& node) {
  const Term weights = ReadWeights(node, kTransposedData).Transpose({3, 0, 1, 2, 4});
  const Term y = ConvolveTransposed(node, ReadWindow3d(node), weights);
  return {Activate(y, node.Option(kConv3dActivation))};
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

/// The file has tiles of 4 rows by 16 columns, with the top bit of each byte flipped.
Term UnshuffledWeights(Node& node) {
  const Term stored = node.Input(1);
  const int64_t rows = node.InputSize(1, 0);
  const int64_t columns = node.InputSize(1, 1);
  const Quantization& quantization = stored->Info().quantization;
  Require(stored.Type() == DataType::UInt8 && quantization.Count() == 1 &&
              quantization.ZeroPoint() == 128 && rows % 4 == 0 && columns % 16 == 0,
          "shuffled weights must be whole tiles of uint8 with the zero point 128");
  Term weights = stored.Reinterpret({DataType::Int8, {quantization.Scale(), 0}});
  weights = weights.Reshape({rows / 4, columns / 16, 4, 16}).Transpose({0, 2, 1, 3});
  return weights.Reshape({rows, columns});
}

Values ReadFullyConnected(Node& node) {
  enum class Format : uint8_t { Plain, Shuffled };
  // XNNPACK quantizes float data asymmetrically, whatever the option says.
  const auto [activation, format, keeps_dimensions, asymmetric_inputs, bias_type] =
      node.Options<Activation, Format, bool, Unread, Unread>();
  RequireKnown(format, Format::Shuffled, "weights format");
  RequireRank(node.BlockInput(1), 2, "weights");
  constexpr ops::MatMul kProduct{.transpose_b = true};
  const Term bias = ReadBias(node);
  Term x = node.Input(0);
  const int rank = ShapeOf(x).Rank();
  const bool has_rows = rank >= 2 && ShapeOf(x)[rank - 1] == node.InputSize(1, 1);
  if (format == Format::Plain && IsDynamicRange(node, 0, bias)) {
    // Rows that are quantized in the data's own shape can serve other products too.
    x = keeps_dimensions || has_rows ? x : x.Reshape({-1, node.InputSize(1, 1)});
    const Term y = Activate(MultiplyDynamicRange(node, kProduct, x, bias), activation);
    return {keeps_dimensions || RankOf(y) == 2 ? y : y.Reshape({-1, node.InputSize(1, 0)})};
  }
  const Term weights = format == Format::Plain ? ReadWeights(node) : UnshuffledWeights(node);
  if (!keeps_dimensions && !(has_rows && rank == 2)) {
    x = x.Reshape({-1, weights.Size(1)});
  }
  const Term y = Activate(node.Compute(kProduct, {x, weights, bias}), activation);
  // With shuffled weights a second output is scratch space of the input's size.
  return format == Format::Plain ? Values{y} : Values{y, node.Input(0)};
}

Values ReadBatchMatMul(Node& node) {
  const auto [transpose_a, transpose_b, asymmetric_inputs] = node.Options<bool, bool, Unread>();
  const ops::MatMul op{transpose_a, transpose_b};
  if (node.Input(0).Type() == DataType::Int8 && node.OutputEncoding().type == DataType::Int32) {
    return {node.Add(op, {node.PlainInput(0), node.PlainInput(1)}, Encoding{DataType::Int32})};
  }
  const Shape& weights = ShapeOf(node.BlockInput(1));
  const int rank = weights.Rank();
  if (rank >= 2 && weights.IsKnown() &&
      weights.ElementCount() == weights[rank - 2] * weights[rank - 1] &&
      IsDynamicRange(node, rank - (transpose_b ? 2 : 1), nullptr) &&
      ShapeOf(node.Input(0)).Rank() >= 2) {
    Term x = transpose_a ? node.Input(0).MoveAxis(-1, -2) : node.Input(0);
    for (int axes = RankOf(x); axes < rank; ++axes) {
      x = x.Unsqueeze({0});
    }
    return {MultiplyDynamicRange(node, {.transpose_b = transpose_b}, x, nullptr)};
  }
  return {node.Compute(op, {node.Input(0), ReadWeights(node)})};
}

constexpr OptionsTag kConv3dOptions{106};

constexpr Translation kWeightedTable[] = {
    {"BATCH_MATMUL", ReadBatchMatMul, OptionsTag{101}},
    {"CONV_2D", ReadConv2d, OptionsTag{1}},
    {"CONV_3D", ReadConv3d, kConv3dOptions},
    {"CONV_3D_TRANSPOSE", ReadConv3dTranspose, kConv3dOptions},
    {"Convolution2DTransposeBias", ReadConvolution2dTransposeBias, {}, /*is_custom=*/true},
    {"DEPTHWISE_CONV_2D", ReadDepthwiseConv2d, OptionsTag{2}},
    {"FULLY_CONNECTED", ReadFullyConnected, OptionsTag{8}},
    {"TRANSPOSE_CONV", ReadTransposeConv, OptionsTag{49}},
};

}  // namespace

constexpr Translations kWeightedOperators = kWeightedTable;

}  // namespace tenon::tflite

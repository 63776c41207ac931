// Convolutions and matrix products of quantized operands. All of them sum exactly.
#include "formats/onnx/quantization.h"
#include "formats/onnx/window.h"
#include "tenon/ops/convolution.h"
#include "tenon/ops/matmul.h"

namespace tenon::onnx {
namespace {

using enum ops::BinaryFunction;

/// A `MatMul` or a `Convolution`, whose result has the channels last.
struct Product {
  Operator op;
  Quantized data;
  Quantized weights;
  /// Where a vector of scales or zero points lies.
  int data_axis = -2;
  int channel_axis = -1;
  /// An int32 for each channel, or null.
  const Value* bias = nullptr;
};

void RequireBytes(const Quantized& x) {
  const DataType type = TypeOf(x.values);
  Require(type == DataType::Int8 || type == DataType::UInt8, "it takes int8 or uint8, not {}",
          type);
  RequireZeroPointType(x.scaling, type);
}

/// The encoding that lets a product take `x` as it is stored: data has one scale, and weights may
/// have one for each channel.
std::optional<Encoding> OperandEncoding(const Quantized& x, std::optional<int> channel_axis) {
  RequireBytes(x);
  const bool has_channels = channel_axis && ShapeOf(x.values).Rank() >= 2;
  for (const Value* list : {x.scaling.scale, x.scaling.zero_point}) {
    if (list != nullptr && !has_channels && !HasOneElement(list)) {
      return std::nullopt;
    }
  }
  return FixedEncoding(TypeOf(x.values), ShapeOf(x.values), x.scaling, channel_axis.value_or(0));
}

/// An operand that stands for the stored values less their zero point.
const Value* Centered(Node& node, const Quantized& x, int axis, bool is_weights) {
  const Quantized unscaled{x.values, {nullptr, x.scaling.zero_point}};
  if (const auto encoding =
          OperandEncoding(unscaled, is_weights ? std::optional(axis) : std::nullopt)) {
    return node.Reinterpret(x.values, *encoding);
  }
  return node.Add(ops::DequantizeLinear{DataType::Int16, axis},
                  {x.values, nullptr, x.scaling.zero_point});
}

const Value* Sums(Node& node, const Product& product) {
  return node.Add(product.op,
                  {Centered(node, product.data, product.data_axis, false),
                   Centered(node, product.weights, product.channel_axis, true), product.bias},
                  Encoding{DataType::Int32});
}

/// A scale as float32, shaped to broadcast over the result.
const Value* ResultScale(Node& node, const Value* scale, bool is_for_rows) {
  scale = node.Cast(scale, DataType::Float32);
  if (HasOneElement(scale)) {
    return node.Reshape(scale, {});
  }
  return is_for_rows && RankOf(scale) == 1 ? node.Reshape(scale, {-1, 1}) : scale;
}

/// The real number that one unit of the sums stands for.
const Value* SumScale(Node& node, const Product& product) {
  return node.Binary(Multiply, ResultScale(node, product.data.scaling.scale, true),
                     ResultScale(node, product.weights.scaling.scale, false));
}

const Value* Scaled(Node& node, const Value* sums, const Value* scale) {
  RequireBroadcastsTo(ShapeOf(scale), ShapeOf(sums));
  return node.Binary(Multiply, node.Cast(sums, DataType::Float32), scale);
}

DataType ResultType(const Scaling& result) {
  Require(result.zero_point != nullptr, "the result has a scale and no zero point");
  return TypeOf(result.zero_point);
}

/// Stores sums whose unit is `scale`.
const Value* Requantized(Node& node, const Value* sums, const Value* scale, const Scaling& result) {
  const Value* ratio = node.Binary(Divide, scale, ResultScale(node, result.scale, false));
  return Quantize(node, Scaled(node, sums, ratio),
                  {node.Scalar(1, DataType::Float32), result.zero_point}, {ResultType(result)});
}

/// One layer if every scale is fixed, and otherwise the same arithmetic in steps.
const Value* QuantizedResult(Node& node, const Product& product, const Scaling& result) {
  const auto data = OperandEncoding(product.data, std::nullopt);
  const auto weights = OperandEncoding(product.weights, product.channel_axis);
  const auto output = FixedEncoding(ResultType(result), Shape(), result);
  if (!data || !weights || !output) {
    return Requantized(node, Sums(node, product), SumScale(node, product), result);
  }
  const Values inputs = {node.Reinterpret(product.data.values, *data),
                         node.Reinterpret(product.weights.values, *weights), product.bias};
  return node.Reinterpret(node.Add(product.op, inputs, output), {output->type});
}

Values ReadMatMulInteger(Node& node) {
  return {Sums(node, {ops::MatMul{},
                      {node.Input(0), {nullptr, node.OptionalInput(2)}},
                      {node.Input(1), {nullptr, node.OptionalInput(3)}}})};
}

Values ReadQLinearMatMul(Node& node) {
  const Quantized a{node.Input(0), ReadScaling(node, 1)};
  const Quantized b{node.Input(3), ReadScaling(node, 4)};
  const Scaling result = ReadWholeScaling(node, 6);
  if (IsInteger(TypeOf(a.values)) && IsInteger(TypeOf(b.values))) {
    return {QuantizedResult(node, {ops::MatMul{}, a, b}, result)};
  }
  const Value* y =
      node.Add(ops::MatMul{}, {Dequantize(node, a, {.axis = -2}), Dequantize(node, b)});
  return {Quantize(node, y, result, {ResultType(result)})};
}

/// The weights, like the data unless it `is_channels_last`, are still to be transposed.
Product ReadConvolution(Node& node, Quantized x, Quantized weights, bool is_channels_last) {
  const int rank = ConvolutionRank(node, weights.values);
  for (const Value* list : {weights.scaling.scale, weights.scaling.zero_point}) {
    Require(list == nullptr || ShapeOf(list).Rank() <= 1,
            "the weights' scales and zero points must be scalars or vectors");
  }
  x.values = is_channels_last ? x.values : ToChannelsLast(node, x.values, rank);
  weights.values = ToChannelsLast(node, weights.values, rank);
  return {.op = ops::Convolution{ReadWindow(node, rank), node.Integer("group", 1)},
          .data = x,
          .weights = weights,
          .channel_axis = 0};
}

Values ReadConvInteger(Node& node) {
  const Value* zero_point = node.OptionalInput(2);
  const Quantized x{node.Input(0),
                    {nullptr, zero_point != nullptr ? node.Reshape(zero_point, {}) : nullptr}};
  const Quantized weights{node.Input(1), {nullptr, node.OptionalInput(3)}};
  const Value* sums = Sums(node, ReadConvolution(node, x, weights, false));
  return {ToChannelsFirst(node, sums, RankOf(sums))};
}

Values TranslateQLinearConv(Node& node, bool is_channels_last) {
  Product product = ReadConvolution(node, {node.Input(0), ReadWholeScaling(node, 1)},
                                    {node.Input(3), ReadScaling(node, 4)}, is_channels_last);
  product.bias = node.OptionalInput(8);
  const Value* y = QuantizedResult(node, product, ReadWholeScaling(node, 6));
  return {is_channels_last ? y : ToChannelsFirst(node, y, RankOf(y))};
}

Values ReadQGemm(Node& node) {
  const ops::MatMul op{.transpose_a = node.Flag("transA"), .transpose_b = node.Flag("transB")};
  RequireRank(node.Input(0), 2, "A");
  RequireRank(node.Input(3), 2, "B");
  Product product{.op = op,
                  .data = {node.Input(0), ReadWholeScaling(node, 1)},
                  .weights = {node.Input(3), ReadScaling(node, 4)},
                  .channel_axis = op.transpose_b ? 0 : 1};
  const Value* c = node.OptionalInput(6);
  const Shape& b = ShapeOf(product.weights.values);
  const int64_t columns = b.HasRank() ? b[product.channel_axis] : Shape::kUnknown;
  if (c != nullptr && columns > 0 &&
      (ShapeOf(c) == Shape{columns} || ShapeOf(c) == Shape{1, columns})) {
    product.bias = node.AsVector(std::exchange(c, nullptr));
  }
  const float alpha = node.Float("alpha", 1);
  const bool is_quantized = node.OptionalInput(7) != nullptr;
  if (is_quantized && alpha == 1 && c == nullptr) {
    return {QuantizedResult(node, product, ReadWholeScaling(node, 7))};
  }
  const Value* sums = Sums(node, product);
  if (c != nullptr) {
    RequireBroadcastsTo(ShapeOf(c), ShapeOf(sums));
    sums = node.Binary(Add, sums, c);
  }
  const Value* scale = node.Binary(Multiply, SumScale(node, product), alpha);
  return {is_quantized ? Requantized(node, sums, scale, ReadWholeScaling(node, 7))
                       : Scaled(node, sums, scale)};
}

/// The real product, plus a float bias, in the type of the scales.
Values MultiplyToFloat(Node& node, const Quantized& a, const Quantized& b, const Value* bias) {
  const Product product{ops::MatMul{}, a, b};
  const Value* y = Scaled(node, Sums(node, product), SumScale(node, product));
  if (bias != nullptr) {
    RequireRank(bias, 1, "bias");
    y = node.Binary(Add, y, node.Cast(bias, DataType::Float32));
  }
  return {node.Cast(y, TypeOf(b.scaling.scale))};
}

Values ReadMatMulIntegerToFloat(Node& node) {
  return MultiplyToFloat(node, {node.Input(0), {node.Input(2), node.OptionalInput(4)}},
                         {node.Input(1), {node.Input(3), node.OptionalInput(5)}},
                         node.OptionalInput(6));
}

Values ReadDynamicQuantizeMatMul(Node& node) {
  return MultiplyToFloat(node, QuantizeDynamically(node, node.Input(0)),
                         {node.Input(1), ReadScaling(node, 2)}, node.OptionalInput(4));
}

constexpr Translation kTranslations[] = {
    {"ConvInteger", ReadConvInteger},
    {"MatMulInteger", ReadMatMulInteger},
    {"QLinearConv", [](Node& node) { return TranslateQLinearConv(node, false); }},
    {"QLinearMatMul", ReadQLinearMatMul},
    {"com.microsoft.DynamicQuantizeMatMul", ReadDynamicQuantizeMatMul},
    {"com.microsoft.MatMulIntegerToFloat", ReadMatMulIntegerToFloat},
    {"com.microsoft.QGemm", ReadQGemm},
    {"com.microsoft.QLinearConv",
     [](Node& node) { return TranslateQLinearConv(node, node.Flag("channels_last")); }},
};

}  // namespace

std::span<const Translation> IntegerProductOperators() {
  return kTranslations;
}

}  // namespace tenon::onnx

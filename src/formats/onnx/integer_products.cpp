// Convolutions and matrix products of quantized operands. All of them sum exactly.
#include "formats/onnx/quantization.h"
#include "formats/onnx/window.h"
#include "tenon/ops/convolution.h"
#include "tenon/ops/matmul.h"

namespace tenon::onnx {
namespace {

/// A `MatMul` or a `Convolution`, whose result has the channels last.
struct Product {
  Operator op;
  Quantized data;
  Quantized weights;
  /// Where a vector of scales or zero points lies.
  int data_axis = -2;
  int channel_axis = -1;
  /// An int32 for each channel, or null.
  Term bias = nullptr;
};

/// The encoding that lets a product take `x` as it is stored: data has one scale, and weights may
/// have one for each channel.
std::optional<Encoding> OperandEncoding(const Quantized& x, std::optional<int> channel_axis) {
  RequireBytes(x);
  const bool has_channels = channel_axis && ShapeOf(x.values).Rank() >= 2;
  for (const Term& list : {x.scaling.scale, x.scaling.zero_point}) {
    if (list != nullptr && !has_channels && !HasOneElement(list)) {
      return std::nullopt;
    }
  }
  return FixedEncoding(TypeOf(x.values), ShapeOf(x.values), x.scaling, channel_axis.value_or(0));
}

/// An operand that stands for the stored values less their zero point.
Term Centered(Node& node, const Quantized& x, int axis, bool is_weights) {
  const Quantized unscaled{x.values, {nullptr, x.scaling.zero_point}};
  if (const auto encoding =
          OperandEncoding(unscaled, is_weights ? std::optional(axis) : std::nullopt)) {
    return x.values.Reinterpret(*encoding);
  }
  return node.Add(ops::DequantizeLinear{DataType::Int16, axis},
                  {x.values, nullptr, x.scaling.zero_point});
}

Term Sums(Node& node, const Product& product) {
  return node.Add(product.op,
                  {Centered(node, product.data, product.data_axis, false),
                   Centered(node, product.weights, product.channel_axis, true), product.bias},
                  Encoding{DataType::Int32});
}

/// A scale as float32, shaped to broadcast over the result.
Term ResultScale(Term scale, bool is_for_rows) {
  scale = scale.Cast(DataType::Float32);
  if (HasOneElement(scale)) {
    return scale.Reshape({});
  }
  return is_for_rows && RankOf(scale) == 1 ? scale.Reshape({-1, 1}) : scale;
}

/// The real number that one unit of the sums stands for.
Term SumScale(const Product& product) {
  return ResultScale(product.data.scaling.scale, true) *
         ResultScale(product.weights.scaling.scale, false);
}

Term ScaledSums(const Term& sums, const Term& scale) {
  RequireBroadcastsTo(ShapeOf(scale), ShapeOf(sums));
  return sums.Cast(DataType::Float32) * scale;
}

DataType ResultType(const Scaling& result) {
  Require(result.zero_point != nullptr, "the result has a scale and no zero point");
  return TypeOf(result.zero_point);
}

/// Stores sums whose unit is `scale`.
Term Requantized(Node& node, const Term& sums, const Term& scale, const Scaling& result) {
  const Term ratio = scale / ResultScale(result.scale, false);
  return Quantize(node, ScaledSums(sums, ratio),
                  {node.Scalar(1, DataType::Float32), result.zero_point}, {ResultType(result)});
}

/// One layer if every scale is fixed, and otherwise the same arithmetic in steps.
Term QuantizedResult(Node& node, const Product& product, const Scaling& result) {
  const auto data = OperandEncoding(product.data, std::nullopt);
  const auto weights = OperandEncoding(product.weights, product.channel_axis);
  const auto output = FixedEncoding(ResultType(result), Shape(), result);
  if (!data || !weights || !output) {
    return Requantized(node, Sums(node, product), SumScale(product), result);
  }
  const Values inputs = {product.data.values.Reinterpret(*data),
                         product.weights.values.Reinterpret(*weights), product.bias};
  return node.Add(product.op, inputs, output).Reinterpret({output->type});
}

Term ReadMatMulInteger(Node& node) {
  return Sums(node, {ops::MatMul{},
                     {node.Input(0), {nullptr, node.OptionalInput(2)}},
                     {node.Input(1), {nullptr, node.OptionalInput(3)}}});
}

Term ReadQLinearMatMul(Node& node) {
  const Quantized a{node.Input(0), ReadScaling(node, 1)};
  const Quantized b{node.Input(3), ReadScaling(node, 4)};
  const Scaling result = ReadWholeScaling(node, 6);
  if (IsInteger(TypeOf(a.values)) && IsInteger(TypeOf(b.values))) {
    return QuantizedResult(node, {ops::MatMul{}, a, b}, result);
  }
  const Term y = node.Add(ops::MatMul{}, {Dequantize(node, a, {.axis = -2}), Dequantize(node, b)});
  return Quantize(node, y, result, {ResultType(result)});
}

/// The weights, like the data unless it `is_channels_last`, are still to be transposed.
Product ReadConvolution(Node& node, Quantized x, Quantized weights, bool is_channels_last) {
  const int rank = ConvolutionRank(node, weights.values);
  for (const Term& list : {weights.scaling.scale, weights.scaling.zero_point}) {
    Require(list == nullptr || ShapeOf(list).Rank() <= 1,
            "the weights' scales and zero points must be scalars or vectors");
  }
  x.values = is_channels_last ? x.values : x.values.MoveAxis(1, -1, rank);
  weights.values = weights.values.MoveAxis(1, -1, rank);
  return {.op = ops::Convolution{ReadWindow(node, rank), node.Integer("group", 1)},
          .data = x,
          .weights = weights,
          .channel_axis = 0};
}

Term ReadConvInteger(Node& node) {
  const Term zero_point = node.OptionalInput(2);
  const Quantized x{node.Input(0),
                    {nullptr, zero_point != nullptr ? zero_point.Reshape({}) : nullptr}};
  const Quantized weights{node.Input(1), {nullptr, node.OptionalInput(3)}};
  return Sums(node, ReadConvolution(node, x, weights, false)).MoveAxis(-1, 1);
}

Term TranslateQLinearConv(Node& node, bool is_channels_last) {
  Product product = ReadConvolution(node, {node.Input(0), ReadWholeScaling(node, 1)},
                                    {node.Input(3), ReadScaling(node, 4)}, is_channels_last);
  product.bias = node.OptionalInput(8);
  const Term y = QuantizedResult(node, product, ReadWholeScaling(node, 6));
  return is_channels_last ? y : y.MoveAxis(-1, 1);
}

Term ReadQGemm(Node& node) {
  const ops::MatMul op{.transpose_a = node.Flag("transA"), .transpose_b = node.Flag("transB")};
  RequireRank(node.Input(0), 2, "A");
  RequireRank(node.Input(3), 2, "B");
  Product product{.op = op,
                  .data = {node.Input(0), ReadWholeScaling(node, 1)},
                  .weights = {node.Input(3), ReadScaling(node, 4)},
                  .channel_axis = op.transpose_b ? 0 : 1};
  Term c = node.OptionalInput(6);
  if (c != nullptr && IsBias(c, product.weights.values, op.transpose_b)) {
    product.bias = c.AsVector();
    c = nullptr;
  }
  const float alpha = node.Float("alpha", 1);
  const bool is_quantized = node.OptionalInput(7) != nullptr;
  if (is_quantized && alpha == 1 && c == nullptr) {
    return QuantizedResult(node, product, ReadWholeScaling(node, 7));
  }
  Term sums = Sums(node, product);
  if (c != nullptr) {
    RequireBroadcastsTo(ShapeOf(c), ShapeOf(sums));
    sums = sums + c;
  }
  const Term scale = SumScale(product) * alpha;
  return is_quantized ? Requantized(node, sums, scale, ReadWholeScaling(node, 7))
                      : ScaledSums(sums, scale);
}

Term ReadMatMulIntegerToFloat(Node& node) {
  return MultiplyToFloat(node, {node.Input(0), {node.Input(2), node.OptionalInput(4)}},
                         {node.Input(1), {node.Input(3), node.OptionalInput(5)}},
                         node.OptionalInput(6));
}

Term ReadDynamicQuantizeMatMul(Node& node) {
  return MultiplyToFloat(node, QuantizeDynamically(node, node.Input(0)),
                         {node.Input(1), ReadScaling(node, 2)}, node.OptionalInput(4));
}

constexpr Translation kIntegerProductTable[] = {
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

Term MultiplyToFloat(Node& node, const Quantized& a, const Quantized& b, const Term& bias) {
  const Product product{ops::MatMul{}, a, b};
  Term y = ScaledSums(Sums(node, product), SumScale(product));
  if (bias != nullptr) {
    RequireRank(bias, 1, "bias");
    y = y + bias.Cast(DataType::Float32);
  }
  return y.Cast(TypeOf(b.scaling.scale));
}

constexpr Translations kIntegerProductOperators = kIntegerProductTable;

}  // namespace tenon::onnx

#include "formats/tflite/dynamic_range.h"

#include "formats/tflite/weights.h"
#include "ops/dynamic_products.h"
#include "ops/dynamic_quantization.h"
#include "tenon/ops/quantization.h"

namespace tenon::tflite {
namespace {

using Group = ops::DynamicQuantize::Group;
using Rule = ops::DynamicQuantize::Rule;

Term QuantizeAndMultiply(Node& node, const ops::DynamicQuantize& quantize, const Operator& product,
                         const Term& x, const Term& weights, const Term& bias) {
  const Terms quantized = node.AddLayer(quantize, {x});
  return node.Add(product, {quantized[0], weights, bias, quantized[1], quantized[2]});
}

/// They all have length 1. A device takes quantized weights only as a plain matrix.
Term WithoutBatchAxes(const Term& weights) {
  const TensorInfo& info = weights->Info();
  const int batch_axes = info.shape.Rank() - 2;
  if (batch_axes == 0) {
    return weights;
  }
  const Quantization& own = info.quantization;
  return weights.Plain()
      .Reshape({info.shape[batch_axes], info.shape[batch_axes + 1]})
      .Reinterpret({info.type, own.IsPerAxis() ? own.WithAxis(own.Axis() - batch_axes) : own});
}

}  // namespace

bool IsDynamicRange(Node& node, int channel_axis, const Term& bias, int data_slot) {
  if (node.Input(data_slot).Type() != DataType::Float32 || IsFloat(node.BlockInput(1).Type()) ||
      node.OutputEncoding().type != DataType::Float32 || node.InputEntry(1).blocks ||
      (bias != nullptr && bias.Type() != DataType::Float32)) {
    return false;
  }
  const Term weights = SignedInput(node, 1);
  const TensorInfo& info = weights->Info();
  return weights->GetConstant() != nullptr && info.type == DataType::Int8 && info.quantization &&
         (!info.quantization.IsPerAxis() || info.quantization.Axis() == channel_axis) &&
         ops::SuitDynamicProduct(info, info.shape[channel_axis]);
}

Term MultiplyDynamicRange(Node& node, const ops::MatMul& op, const Term& x, const Term& bias) {
  return QuantizeAndMultiply(node, {Group::Row, Rule::Asymmetric}, ops::DynamicMatMul{op}, x,
                             WithoutBatchAxes(SignedInput(node, 1)), bias);
}

Term ConvolveDynamicRange(Node& node, const ops::Convolution& op, const Term& bias) {
  const Term weights = SignedInput(node, 1);
  const TensorInfo& info = weights->Info();
  // XNNPACK runs int8 weights. The built-in kernel has no zero point under weights with one scale.
  const bool is_built_in = node.Input(1).Type() != DataType::Int8;
  const bool is_pointwise = info.shape[1] == 1 && info.shape[2] == 1 && op.groups == 1 &&
                            op.window.strides == std::vector<int64_t>{1, 1};
  if (is_pointwise && !is_built_in) {
    const Term matrix = weights.Plain().Reshape({info.shape[0], info.shape[3]});
    return QuantizeAndMultiply(
        node, {Group::Row, Rule::Asymmetric}, ops::DynamicMatMul{{.transpose_b = true}},
        node.Input(0).OfRank(4, "data"), matrix.Reinterpret(info.GetEncoding()), bias);
  }
  const bool is_symmetric = is_built_in && node.InputEntry(1).scales.size() == 1;
  return QuantizeAndMultiply(node,
                             {Group::Image, is_symmetric ? Rule::Symmetric : Rule::Asymmetric},
                             ops::DynamicConvolution{op}, node.Input(0), weights, bias);
}

Term RoundedIfDynamicRange(Node& node, int channel_axis, const Term& bias, int data_slot) {
  if (!IsDynamicRange(node, channel_axis, bias, data_slot)) {
    return node.Input(data_slot);
  }
  const Terms quantized =
      node.AddLayer(ops::DynamicQuantize{Group::Image, Rule::Asymmetric}, {node.Input(data_slot)});
  return node.Add(ops::DequantizeLinear{.axis = 0},
                  {quantized[0], quantized[1].AsVector(), quantized[2].AsVector()});
}

}  // namespace tenon::tflite

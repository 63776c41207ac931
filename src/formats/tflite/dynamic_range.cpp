#include "formats/tflite/dynamic_range.h"

#include "formats/tflite/weights.h"
#include "ops/dynamic_products.h"
#include "ops/dynamic_quantization.h"

namespace tenon::tflite {
namespace {

Term QuantizeAndMultiply(Node& node, const ops::DynamicQuantize& quantize, const Operator& product,
                         const Term& x, const Term& bias) {
  const Terms quantized = node.AddLayer(quantize, {x});
  return node.Add(product, {quantized[0], SignedInput(node, 1), bias, quantized[1], quantized[2]});
}

}  // namespace

bool IsDynamicRange(Node& node, int channel_axis, const Term& bias) {
  if (node.Input(0).Type() != DataType::Float32 || IsFloat(node.BlockInput(1).Type()) ||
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
  using ops::DynamicQuantize;
  return QuantizeAndMultiply(node, {DynamicQuantize::Group::Row, DynamicQuantize::Rule::Asymmetric},
                             ops::DynamicMatMul{op}, x, bias);
}

Term ConvolveDynamicRange(Node& node, const ops::Convolution& op, const Term& bias) {
  using enum ops::DynamicQuantize::Rule;
  // XNNPACK leaves weights with one scale to the built-in kernel, which has no zero point.
  const auto rule = node.InputEntry(1).scales.size() > 1 ? Asymmetric : Symmetric;
  return QuantizeAndMultiply(node, {ops::DynamicQuantize::Group::Image, rule},
                             ops::DynamicConvolution{op}, node.Input(0), bias);
}

}  // namespace tenon::tflite

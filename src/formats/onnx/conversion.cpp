// Constants, casts and quantization.
#include "tenon/ops/conversion.h"

#include <algorithm>
#include <cmath>

#include "formats/onnx/node.h"
#include "formats/onnx/tensors.h"
#include "tenon/ops/movement.h"

namespace tenon::onnx {
namespace {

Values ReadConstant(Node& node) {
  if (node.Has("value_float")) {
    return {node.Scalar(node.Float("value_float"), DataType::Float32)};
  }
  if (node.Has("value_floats")) {
    return {node.Floats(node.FloatList("value_floats"))};
  }
  if (node.Has("value_int")) {
    return {node.Reshape(node.Integers({node.Integer("value_int")}), {})};
  }
  if (node.Has("value_ints")) {
    return {node.Integers(node.IntegerList("value_ints"))};
  }
  if (!node.Has("value")) {
    node.RequireAllRead();  // Names the string or sparse form, if it has one.
  }
  return {node.TensorAttribute("value")};
}

Values ReadConstantOfShape(Node& node) {
  const Value* element = node.Has("value") ? node.Reshape(node.TensorAttribute("value"), {})
                                           : node.Scalar(0, DataType::Float32);
  return {node.Add(ops::Expand{}, {element, node.Input(0)})};
}

Values CastTo(Node& node, DataType type) {
  // These concern only the floats of 8 bits or fewer, which are refused as types.
  node.Ignore("saturate");
  node.Ignore("round_mode");
  return {node.Cast(node.Input(0), type)};
}

Values ReadCast(Node& node) {
  return CastTo(node,
                node.Opset() < 6 ? ToDataType(node.String("to")) : ToDataType(node.Integer("to")));
}

Values ReadCastLike(Node& node) {
  return CastTo(node, TypeOf(node.Input(1)));
}

/// The encoding that the scale and the zero point of a QuantizeLinear or DequantizeLinear give.
Encoding ReadEncoding(Node& node, DataType type) {
  const int64_t block_size = node.Integer("block_size", 0);
  RequireSupported(block_size == 0, "block_size={} is not supported", block_size);
  Require(ShapeOf(node.Input(1)).Rank() <= 1, "the scale is {}, not a scalar or a vector",
          node.Input(1)->Info());
  std::vector<float> scales = ConstantFloats(node.Input(1), "scale");
  RequireSupported(
      std::ranges::all_of(scales, [](float scale) { return std::isfinite(scale) && scale > 0; }),
      "a scale that is not a positive number is not supported");
  std::vector<int32_t> zero_points(scales.size());
  if (const Value* given = node.OptionalInput(2)) {
    Require(TypeOf(given) == type, "the zero point is {} and not {}", TypeOf(given), type);
    const std::vector<int64_t> wide = ConstantIntegers(given, "zero point");
    zero_points.assign(wide.begin(), wide.end());
  }
  int axis = node.Axis("axis", 1);
  if (scales.size() > 1) {
    axis = ResolveAxis(axis, RankOf(node.Input(0)));
  }
  return {type, Quantization(std::move(scales), std::move(zero_points), axis)};
}

/// The type that an attribute names, where zero stands for `fallback`.
DataType TypeAttribute(Node& node, std::string_view name, DataType fallback) {
  const int64_t code = node.Integer(name, 0);
  return code != 0 ? ToDataType(code) : fallback;
}

// ONNX's integer tensors carry no quantization, so it is removed after one of these operators and
// attached before the other.

Values ReadQuantizeLinear(Node& node) {
  const Value* zero_point = node.OptionalInput(2);
  const DataType type = TypeAttribute(node, "output_dtype",
                                      zero_point != nullptr ? TypeOf(zero_point) : DataType::UInt8);
  const DataType precision = TypeAttribute(node, "precision", TypeOf(node.Input(1)));
  RequireSupported(precision == DataType::Float32, "division in the precision {} is not supported",
                   precision);
  node.Ignore("saturate");  // Integers always saturate.
  const Value* x = node.Cast(node.Input(0), precision);
  return {node.Reinterpret(node.Add(ops::Quantize{ReadEncoding(node, type)}, {x}), {type})};
}

Values ReadDequantizeLinear(Node& node) {
  const Value* x = node.Reinterpret(node.Input(0), ReadEncoding(node, TypeOf(node.Input(0))));
  const DataType type = TypeAttribute(node, "output_dtype", TypeOf(node.Input(1)));
  return {node.Add(ops::Dequantize{type}, {x})};
}

constexpr Translation kTranslations[] = {
    {"Cast", ReadCast},
    {"CastLike", ReadCastLike},
    {"Constant", ReadConstant},
    {"ConstantOfShape", ReadConstantOfShape},
    {"DequantizeLinear", ReadDequantizeLinear},
    {"QuantizeLinear", ReadQuantizeLinear},
};

}  // namespace

std::span<const Translation> ConversionOperators() {
  return kTranslations;
}

}  // namespace tenon::onnx

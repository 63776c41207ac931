// QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear.
#include "formats/onnx/quantization.h"

#include <algorithm>
#include <cmath>

#include "formats/onnx/tensors.h"
#include "ops/dynamic_quantization.h"
#include "tenon/ops/conversion.h"

namespace tenon::onnx {
namespace {

bool IsConstantList(const Term& value) {
  return value == nullptr || (value->GetConstant() != nullptr && ShapeOf(value).Rank() <= 1 &&
                              ShapeOf(value).ElementCount() > 0);
}

/// The type that an attribute names, where zero stands for `fallback`.
DataType TypeAttribute(Node& node, std::string_view name, DataType fallback) {
  const int64_t code = node.Integer(name, 0);
  return code != 0 ? ToDataType(code) : fallback;
}

/// Checks the scale's rank, which says how it is laid over the data.
int64_t ReadBlockSize(Node& node) {
  const int64_t block_size = node.Integer("block_size", 0);
  Require(block_size >= 0, "block_size={} is negative", block_size);
  const Term scale = node.Input(1);
  if (block_size == 0) {
    Require(ShapeOf(scale).Rank() <= 1 || HasOneElement(scale),
            "the scale is {}, not a scalar or a vector", scale->Info());
  } else if (ShapeOf(node.Input(0)).HasRank() && !HasOneElement(scale)) {
    RequireRank(scale, RankOf(node.Input(0)), "scale");
  }
  return std::max<int64_t>(block_size, 1);
}

/// Float32 divides by a power of two exactly, and float64 holds any int32.
DataType DivisionType(DataType precision) {
  if (precision == DataType::Float8E8M0 || precision == DataType::Int32) {
    return precision == DataType::Int32 ? DataType::Float64 : DataType::Float32;
  }
  RequireSupported(IsFloat(precision) && !IsNarrow(precision),
                   "division in the precision {} is not supported", precision);
  return precision;
}

Term ReadQuantizeLinear(Node& node) {
  const Scaling scaling = ReadScaling(node, 1);
  const DataType given =
      scaling.zero_point != nullptr ? TypeOf(scaling.zero_point) : DataType::UInt8;
  const ops::QuantizeLinear op{TypeAttribute(node, "output_dtype", given), node.Axis("axis", 1),
                               ReadBlockSize(node), node.Flag("saturate", true)};
  const DataType precision = DivisionType(TypeAttribute(node, "precision", TypeOf(scaling.scale)));
  return Quantize(node, node.Input(0).Cast(precision), scaling, op);
}

Term ReadDequantizeLinear(Node& node) {
  const Quantized x{node.Input(0), ReadScaling(node, 1)};
  RequireZeroPointType(x.scaling, TypeOf(x.values));
  const DataType type = TypeAttribute(node, "output_dtype", TypeOf(x.scaling.scale));
  Require(IsFloat(type) && !IsNarrow(type), "its result cannot be {}", type);
  return Dequantize(node, x, {type, node.Axis("axis", 1), ReadBlockSize(node)});
}

Values ReadDynamicQuantizeLinear(Node& node) {
  const auto [values, scaling] = QuantizeDynamically(node, node.Input(0));
  return {values, scaling.scale, scaling.zero_point};
}

constexpr Translation kQuantizationTable[] = {
    {"DequantizeLinear", ReadDequantizeLinear},
    {"DynamicQuantizeLinear", ReadDynamicQuantizeLinear},
    {"QuantizeLinear", ReadQuantizeLinear},
    {"com.microsoft.DequantizeLinear", ReadDequantizeLinear},
    {"com.microsoft.QuantizeLinear", ReadQuantizeLinear},
};

}  // namespace

bool HasOneElement(const Term& value) {
  return ShapeOf(value).IsKnown() && ShapeOf(value).ElementCount() == 1;
}

void RequireZeroPointType(const Scaling& scaling, DataType type) {
  if (scaling.zero_point != nullptr) {
    Require(TypeOf(scaling.zero_point) == type, "the zero point is {} and not {}",
            TypeOf(scaling.zero_point), type);
  }
}

void RequireBytes(const Quantized& x) {
  const DataType type = x.values.Type();
  Require(type == DataType::Int8 || type == DataType::UInt8, "it takes int8 or uint8, not {}",
          type);
  RequireZeroPointType(x.scaling, type);
}

Scaling ReadScaling(Node& node, int slot) {
  return {node.Input(slot), node.OptionalInput(slot + 1)};
}

Scaling ReadWholeScaling(Node& node, int slot) {
  const auto as_scalar = [&](const Term& value) {
    if (value == nullptr || ShapeOf(value) == Shape()) {
      return value;
    }
    RequireSupported(
        !ShapeOf(value).IsKnown() || HasOneElement(value),
        "a scale or zero point of {} is not supported at input {}; it takes one number",
        value->Info(), slot);
    return value.Reshape({});
  };
  return {as_scalar(node.Input(slot)), as_scalar(node.OptionalInput(slot + 1))};
}

std::optional<Encoding> FixedEncoding(DataType type, const Shape& shape, const Scaling& scaling,
                                      int axis) {
  if (!IsInteger(type) || IsNarrow(type) || SizeOf(type) > 4 || type == DataType::UInt32 ||
      !IsConstantList(scaling.scale) || !IsConstantList(scaling.zero_point)) {
    return std::nullopt;
  }
  std::vector<float> scales = {1};
  std::vector<int32_t> zero_points = {0};
  if (scaling.scale != nullptr) {
    scales = ConstantFloats(scaling.scale, "scale");
  }
  if (scaling.zero_point != nullptr) {
    const std::vector<int64_t> wide = ConstantIntegers(scaling.zero_point, "zero point");
    zero_points.assign(wide.begin(), wide.end());
  }
  const size_t count = std::max(scales.size(), zero_points.size());
  if (!std::ranges::all_of(scales, [](float scale) { return std::isnormal(scale) && scale > 0; }) ||
      (count > 1 && !shape.HasRank())) {
    return std::nullopt;
  }
  scales.resize(scales.size() == 1 ? count : scales.size(), float{scales[0]});
  zero_points.resize(zero_points.size() == 1 ? count : zero_points.size(), int32_t{zero_points[0]});
  return Encoding{type, Quantization(std::move(scales), std::move(zero_points),
                                     count > 1 ? NormalizeAxis(axis, shape.Rank()) : 0)};
}

Term Quantize(Node& node, const Term& x, const Scaling& scaling, const ops::QuantizeLinear& op) {
  RequireZeroPointType(scaling, op.type);
  if (op.block_size == 1 && x.Type() == DataType::Float32) {
    if (const auto encoding = FixedEncoding(op.type, ShapeOf(x), scaling, op.axis)) {
      return x.Apply(ops::Quantize{*encoding}).Reinterpret({op.type});
    }
  }
  return node.Add(op, {x, scaling.scale.Cast(x.Type()), scaling.zero_point});
}

Term Dequantize(Node& node, const Quantized& x, const ops::DequantizeLinear& op) {
  const DataType type = TypeOf(x.values);
  // Integer kernels take narrower weights as bytes.
  const bool widens = IsNarrow(type) && IsInteger(type) && x.values->GetConstant() != nullptr;
  const DataType stored = widens ? DataType::Int8 : type;
  if (op.block_size == 1) {
    if (const auto encoding = FixedEncoding(stored, ShapeOf(x.values), x.scaling, op.axis)) {
      return x.values.Cast(stored).Reinterpret(*encoding).Apply(ops::Dequantize{op.type});
    }
  }
  return node.Add(op, {x.values, x.scaling.scale, x.scaling.zero_point});
}

Quantized QuantizeDynamically(Node& node, const Term& x) {
  const Terms outputs = node.AddLayer(ops::DynamicQuantize{}, {x});
  return {outputs[0], {outputs[1], outputs[2]}};
}

constexpr Translations kQuantizationOperators = kQuantizationTable;

}  // namespace tenon::onnx

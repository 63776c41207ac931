// Operators that store numbers in another way.
#include "tenon/ops/conversion.h"

#include <algorithm>
#include <cmath>

#include "formats/tflite/complex.h"
#include "formats/tflite/weights.h"
#include "tenon/ops/bits.h"

namespace tenon::tflite {
namespace {

using enum ops::BinaryFunction;

Values ReadCast(Node& node) {
  // The options repeat the types of the tensors.
  node.Ignore(0);
  node.Ignore(1);
  const Value* x = node.Input(0);
  if (IsComplex(node.InputEntry(0)) || IsComplex(node.OutputEntry())) {
    return {CastComplex(node)};
  }
  const DataType type = node.OutputEncoding().type;
  const bool is_float8 = type == DataType::Float8E4M3FN || type == DataType::Float8E5M2;
  return {is_float8 ? node.Add(ops::Cast{.type = type, .saturate = false}, {x})
                    : node.Cast(x, type)};
}

Values ReadBitcast(Node& node) {
  const Value* x = node.Input(0);
  const DataType type = node.OutputEncoding().type;
  for (const DataType side : {TypeOf(x), type}) {
    RequireSupported(side != DataType::Int4 && side != DataType::UInt4 && side != DataType::Int2,
                     "the type {} is not supported", side);
  }
  return {SizeOf(type) == SizeOf(TypeOf(x)) ? node.Reinterpret(x, {type})
                                            : node.Add(ops::Bitcast{type}, {x})};
}

/// An int32 carries no quantization in a graph, and has more digits than a float32.
const Value* RescaleWide(Node& node) {
  const Quantization from = DeclaredQuantization(node.InputEntry(0));
  const Quantization to = DeclaredQuantization(node.OutputEntry());
  RequireSupported(from.Count() == 1 && to.Count() == 1,
                   "int32 is supported only with one scale for the input, and one for the output");
  const Value* x = node.Cast(node.Input(0), DataType::Float64);
  x = node.Binary(Multiply, node.Binary(Subtract, x, from.ZeroPoint()),
                  static_cast<double>(from.Scale()) / to.Scale());
  x = node.Binary(Add, node.Unary(ops::UnaryFunction::Round, x), to.ZeroPoint());
  return node.Cast(x, node.OutputEncoding().type);
}

Values ReadQuantize(Node& node) {
  const Value* x = node.Input(0);
  const Encoding output = node.OutputEncoding();
  if (TypeOf(x) == DataType::Int32 || output.type == DataType::Int32) {
    return {RescaleWide(node)};
  }
  return {node.Add(ops::Quantize{output}, {x})};
}

Values ReadDequantize(Node& node) {
  const Value* x = node.BlockInput(0);
  const DataType type = node.OutputEncoding().type;
  Require(IsFloat(type), "the output is {}, and must be floats", type);
  if (node.InputEntry(0).blocks) {
    return {RealInput(node, 0, type)};
  }
  return {IsFloat(TypeOf(x)) ? node.Cast(x, type)
                             : node.Add(ops::Dequantize{type}, {WidenedInput(node, 0)})};
}

/// A sparse constant is dense once it is read.
Values ReadDensify(Node& node) {
  return {node.StoredInput(0)};
}

/// Rounds to a grid over the range, which is moved so that zero is on the grid.
Values ReadFakeQuant(Node& node) {
  const float least = node.Option(Field<float>{0});
  const float most = node.Option(Field<float>{1});
  const int32_t bits = node.Option(Field<int32_t>{2});
  RequireSupported(!node.Option(Field<bool>{3}), "narrow_range is not supported");
  Require(least < most && std::isfinite(most - least) && bits >= 1 && bits <= 16,
          "there is no grid of {} bits from {} to {}", bits, least, most);
  const Value* x = node.Input(0);
  Require(TypeOf(x) == DataType::Float32, "the input is {}, and must be float32", TypeOf(x));
  const auto steps = static_cast<float>((1 << bits) - 1);
  const float scale = (most - least) / steps;
  const float zero = std::round(std::clamp(-least / scale, 0.0F, steps));
  const float lowest = -zero * scale;
  x = node.Add(ops::Clamp{lowest, (steps - zero) * scale}, {x});
  x = node.Binary(Multiply, node.Binary(Subtract, x, lowest), 1 / scale);
  x = node.Unary(ops::UnaryFunction::Floor, node.Binary(Add, x, 0.5));
  return {node.Binary(Add, node.Binary(Multiply, x, scale), lowest)};
}

constexpr Translation kTranslations[] = {
    {"BITCAST", ReadBitcast},
    {"CAST", ReadCast, OptionsType::Cast},
    {"DENSIFY", ReadDensify},
    {"DEQUANTIZE", ReadDequantize},
    {"FAKE_QUANT", ReadFakeQuant, OptionsType::FakeQuant},
    {"QUANTIZE", ReadQuantize},
};

}  // namespace

std::span<const Translation> ConversionOperators() {
  return kTranslations;
}

}  // namespace tenon::tflite

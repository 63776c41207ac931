// Operators that store numbers in another way.
#include "tenon/ops/conversion.h"

#include <algorithm>
#include <cmath>

#include "formats/tflite/complex.h"
#include "formats/tflite/weights.h"
#include "tenon/ops/bits.h"

namespace tenon::tflite {
namespace {

Values ReadCast(Node& node) {
  // The options repeat the types of the tensors.
  node.Ignore(0);
  node.Ignore(1);
  const Term x = node.Input(0);
  if (IsComplex(node.InputEntry(0)) || IsComplex(node.OutputEntry())) {
    return {CastComplex(node)};
  }
  const DataType type = node.OutputEncoding().type;
  const bool is_float8 = type == DataType::Float8E4M3FN || type == DataType::Float8E5M2;
  return {is_float8 ? x.Apply(ops::Cast{.type = type, .saturate = false}) : x.Cast(type)};
}

Values ReadBitcast(Node& node) {
  const Term x = node.Input(0);
  const DataType type = node.OutputEncoding().type;
  for (const DataType side : {x.Type(), type}) {
    RequireSupported(side != DataType::Int4 && side != DataType::UInt4 && side != DataType::Int2,
                     "the type {} is not supported", side);
  }
  return {SizeOf(type) == SizeOf(x.Type()) ? x.Reinterpret({type}) : x.Apply(ops::Bitcast{type})};
}

/// An int32 carries no quantization in a graph, and has more digits than a float32.
Term RescaleWide(Node& node) {
  const Quantization from = DeclaredQuantization(node.InputEntry(0));
  const Quantization to = DeclaredQuantization(node.OutputEntry());
  RequireSupported(from.Count() == 1 && to.Count() == 1,
                   "int32 is supported only with one scale for the input, and one for the output");
  Term x = node.Input(0).Cast(DataType::Float64);
  x = (x - from.ZeroPoint()) * (static_cast<double>(from.Scale()) / to.Scale());
  x = x.Apply(Round) + to.ZeroPoint();
  return x.Cast(node.OutputEncoding().type);
}

Values ReadQuantize(Node& node) {
  const Term x = node.Input(0);
  const Encoding output = node.OutputEncoding();
  if (x.Type() == DataType::Int32 || output.type == DataType::Int32) {
    return {RescaleWide(node)};
  }
  return {x.Apply(ops::Quantize{output})};
}

Values ReadDequantize(Node& node) {
  const Term x = node.BlockInput(0);
  const DataType type = node.OutputEncoding().type;
  Require(IsFloat(type), "the output is {}, and must be floats", type);
  if (node.InputEntry(0).blocks) {
    return {RealInput(node, 0, type)};
  }
  return {IsFloat(x.Type()) ? x.Cast(type) : WidenedInput(node, 0).Apply(ops::Dequantize{type})};
}

/// A sparse constant is dense once it is read.
Values ReadDensify(Node& node) {
  return {node.StoredInput(0)};
}

/// Rounds to a grid over the range, which is moved so that zero is on the grid.
Values ReadFakeQuant(Node& node) {
  const auto [least, most, bits, narrow_range] = node.Options<float, float, int32_t, bool>();
  RequireSupported(!narrow_range, "narrow_range is not supported");
  Require(least < most && std::isfinite(most - least) && bits >= 1 && bits <= 16,
          "there is no grid of {} bits from {} to {}", bits, least, most);
  Term x = node.Input(0);
  Require(x.Type() == DataType::Float32, "the input is {}, and must be float32", x.Type());
  const auto steps = static_cast<float>((1 << bits) - 1);
  const float scale = (most - least) / steps;
  const float zero = std::round(std::clamp(-least / scale, 0.0F, steps));
  const float lowest = -zero * scale;
  x = x.Apply(ops::Clamp{lowest, (steps - zero) * scale});
  x = (x - lowest) * (1 / scale);
  x = (x + 0.5).Apply(Floor);
  return {x * scale + lowest};
}

constexpr Translation kConversionTable[] = {
    {"BITCAST", ReadBitcast},
    {"CAST", ReadCast, OptionsTag{37}},
    {"DENSIFY", ReadDensify},
    {"DEQUANTIZE", ReadDequantize},
    {"FAKE_QUANT", ReadFakeQuant, OptionsTag{58}},
    {"QUANTIZE", ReadQuantize},
};

}  // namespace

constexpr Translations kConversionOperators = kConversionTable;

}  // namespace tenon::tflite

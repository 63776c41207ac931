#include "cpu/encodings.h"

#include "base/format.h"
#include "base/narrow_types.h"
#include "graph/evaluation.h"
#include "tenon/backend/quantized.h"

namespace tenon::cpu {
namespace {

std::string DescribeEncoding(const TensorInfo& info) {
  return info.quantization ? Format("{} ({})", info.type, info.quantization) : ToString(info.type);
}

}  // namespace

bool IsQuantizedByte(const TensorInfo& info) {
  return IsByte(info.type) && IsQuantizedInteger(info);
}

bool IsQuantizedInteger(const TensorInfo& info) {
  const Quantization& quantization = info.quantization;
  return (IsByte(info.type) || IsShort(info.type)) && quantization.Count() == 1 &&
         quantization.Scale() >= kSmallestScale && quantization.Scale() <= kLargestScale;
}

Support RefuseEncodings(const TensorInfo& input, const TensorInfo& output) {
  return Support::No(
      Format("it has no kernel from {} to {}", DescribeEncoding(input), DescribeEncoding(output)));
}

Support SupportEncodings(const TensorInfo& input, const TensorInfo& output) {
  const bool suits = (IsFloat32(input) && IsFloat32(output)) ||
                     (IsQuantizedByte(input) && IsQuantizedByte(output));
  return suits ? Support::Yes() : RefuseEncodings(input, output);
}

ByteFormat FormatOf(DataType type, int32_t zero_point) {
  switch (type) {
    case DataType::Int4:
      return {0x08, zero_point + 0x08};
    case DataType::Int8:
      return {0x80, zero_point + 0x80};
    case DataType::Int16:
      return {0x80, zero_point + 0x8000};
    default:
      return {0, zero_point};
  }
}

ByteFormat FormatOf(const TensorInfo& info) {
  return FormatOf(info.type, info.quantization.ZeroPoint());
}

Narrowing NarrowingTo(const TensorInfo& output, const ops::Clamp& clamp) {
  const IntegerRange range =
      RangeOf(IsShort(output.type) || IsByte(output.type) ? output.type : DataType::UInt8);
  const int32_t zero_point = output.quantization.ZeroPoint();
  const auto store = [&](float real) {
    return quantized::RoundSteps(quantized::QuantizeSteps(real, output.quantization.Scale()),
                                 zero_point, static_cast<int32_t>(range.lowest),
                                 static_cast<int32_t>(range.highest));
  };
  // Crossed bounds give the upper one.
  return {zero_point, store(std::min(clamp.lowest, clamp.highest)), store(clamp.highest)};
}

ByteArithmetic ArithmeticOf(ops::BinaryFunction function, const TensorInfo& a, const TensorInfo& b,
                            const TensorInfo& output, const ops::Clamp& clamp) {
  const float a_scale = a.quantization.Scale();
  const float b_scale = b.quantization.Scale();
  const float scale = output.quantization.Scale();
  const bool multiply = function == ops::BinaryFunction::Multiply;
  const float b_ratio = quantized::Ratio(b_scale, scale);
  return {.multiply = multiply,
          .a = FormatOf(a),
          .b = FormatOf(b),
          .a_scale = multiply ? quantized::ProductRatio(a_scale, b_scale, scale)
                              : quantized::Ratio(a_scale, scale),
          .b_scale = function == ops::BinaryFunction::Subtract ? -b_ratio : b_ratio,
          .result = NarrowingTo(output, clamp)};
}

bool SuitsGenericKernels(const TensorInfo& info) {
  return !IsNarrow(info.type) && info.quantization.Count() <= 1;
}

Support SupportGeneric(const Layer& layer) {
  const TensorInfo& output = layer.Output()->Info();
  for (int slot = 0; slot < std::ssize(layer.Inputs()); ++slot) {
    const Value* input = layer.Input(slot);
    if (input != nullptr && !IsShapeOperand(layer.Op(), slot) &&
        !(SuitsGenericKernels(input->Info()) && SuitsGenericKernels(output))) {
      return RefuseEncodings(input->Info(), output);
    }
  }
  return Support::Yes();
}

}  // namespace tenon::cpu

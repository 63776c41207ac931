#include "tenon/ops/conversion.h"

#include "base/interruption.h"
#include "base/narrow_types.h"
#include "ops/axes.h"
#include "ops/elements.h"
#include "ops/validation.h"
#include "tenon/backend/quantized.h"

namespace tenon {
namespace {

std::vector<TensorInfo> InferCast(const Operator& op, const Operands& inputs) {
  const auto& cast = op.As<ops::Cast>();
  RequireEnumerator(cast.type, DataType::UInt2, "data type");
  RequireEnumerator(cast.rounding, ops::ExponentRounding::Nearest, "rounding");
  return {{cast.type, inputs[0].GetShape()}};
}

void CastToNarrow(const ops::Cast& cast, const TensorView& input, const MutableTensorView& output) {
  const ElementReader reader(input);
  const ElementWriter writer(output);
  const bool is_float = IsFloat(cast.type);
  const int64_t count = input.GetShape().ElementCount();
  for (int64_t index = 0; index < count; ++index) {
    const double value = reader.Stored(index);
    if (is_float) {
      static_cast<uint8_t*>(output.MutableData())[index] = EncodeNarrowFloat(cast, value);
    } else {
      const IntegerRange range = RangeOf(cast.type);
      const bool fits = value > static_cast<double>(range.lowest - 1) &&
                        value < static_cast<double>(range.highest + 1);
      writer.SetStored(index, fits ? value : 0);
    }
  }
}

void EvaluateCast(const Operator& op, const Operands& inputs,
                  std::span<const MutableTensorView> outputs) {
  const DataType from = inputs[0].Type();
  const DataType to = outputs[0].Type();
  const bool between_integers = !IsFloat(from) && !IsFloat(to);
  if (IsNarrow(to) && !between_integers) {
    return CastToNarrow(op.As<ops::Cast>(), inputs[0], outputs[0]);
  }
  const ElementReader reader(inputs[0]);
  const ElementWriter writer(outputs[0]);
  const int64_t count = inputs[0].GetShape().ElementCount();
  for (int64_t index = 0; index < count; ++index) {
    // A 64-bit integer would be rounded twice on its way through a double.
    if (between_integers) {
      writer.SetInteger(index, reader.Integer(index));
    } else if (from == DataType::Int64 && to == DataType::Float32) {
      writer.SetStored(index, static_cast<float>(reader.Integer(index)));
    } else if (from == DataType::UInt64 && to == DataType::Float32) {
      writer.SetStored(index, static_cast<float>(static_cast<uint64_t>(reader.Integer(index))));
    } else {
      writer.SetStored(index, reader.Stored(index));
    }
  }
}

std::vector<TensorInfo> InferQuantize(const Operator& op, const Operands& inputs) {
  const Encoding& encoding = op.As<ops::Quantize>().encoding;
  RequireNumbers(inputs[0].Info());
  Require(IsInteger(encoding.type) && encoding.quantization,
          "it needs a quantized encoding, not {} with {}", encoding.type, encoding.quantization);
  return {{encoding.type, inputs[0].GetShape(), encoding.quantization}};
}

void EvaluateQuantize(const Operator& /*op*/, const Operands& inputs,
                      std::span<const MutableTensorView> outputs) {
  const ElementReader reader(inputs[0]);
  const ElementWriter writer(outputs[0]);
  const int64_t count = inputs[0].GetShape().ElementCount();
  for (int64_t index = 0; index < count; ++index) {
    if (reader.IsQuantized()) {
      const float ratio = quantized::Ratio(reader.Scale(index), writer.Scale(index));
      writer.SetSteps(index, quantized::ScaledSteps(reader.Centered(index), ratio));
    } else {
      writer.SetReal(index, reader.Stored(index));
    }
  }
}

std::vector<TensorInfo> InferDequantize(const Operator& op, const Operands& inputs) {
  const DataType type = op.As<ops::Dequantize>().type;
  Require(IsInteger(inputs[0].Type()), "it takes a quantized tensor, not {}", inputs[0].Info());
  Require(IsFloat(type), "its result must be a float type, not {}", type);
  return {{type, inputs[0].GetShape()}};
}

/// Whole models' weights pass through here as they load.
void DequantizeInt8(const TensorView& input, std::span<float> output) {
  const Quantization& quantization = input.Info().quantization;
  const std::span<const int8_t> stored = input.As<int8_t>();
  const AxisSplit split = quantization.IsPerAxis()
                              ? SplitAtAxis(input.GetShape(), quantization.Axis())
                              : AxisSplit{.inner = std::ssize(stored)};
  for (int64_t run = 0; run < split.outer * split.length; ++run) {
    const float scale = quantization.Scale(run % split.length);
    const int32_t zero_point = quantization.ZeroPoint(run % split.length);
    ForEachPiece(run * split.inner, (run + 1) * split.inner, 2, [=](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) {
        output[index] = quantized::Dequantize(stored[index] - zero_point, scale);
      }
    });
  }
}

void EvaluateDequantize(const Operator& /*op*/, const Operands& inputs,
                        std::span<const MutableTensorView> outputs) {
  if (inputs[0].Type() == DataType::Int8 && outputs[0].Type() == DataType::Float32) {
    return DequantizeInt8(inputs[0], outputs[0].AsMutable<float>());
  }
  const ElementReader reader(inputs[0]);
  const ElementWriter writer(outputs[0]);
  const int64_t count = inputs[0].GetShape().ElementCount();
  for (int64_t index = 0; index < count; ++index) {
    writer.SetStored(index, reader.Real(index));
  }
}

}  // namespace

const OperatorDefinition& ops::Cast::Definition() {
  static constexpr OperatorDefinition kDefinition{
      .name = "Cast", .infer = InferCast, .evaluate = EvaluateCast};
  return kDefinition;
}

const OperatorDefinition& ops::Quantize::Definition() {
  static constexpr OperatorDefinition kDefinition{
      .name = "Quantize", .infer = InferQuantize, .evaluate = EvaluateQuantize};
  return kDefinition;
}

const OperatorDefinition& ops::Dequantize::Definition() {
  static constexpr OperatorDefinition kDefinition{
      .name = "Dequantize", .infer = InferDequantize, .evaluate = EvaluateDequantize};
  return kDefinition;
}

}  // namespace tenon

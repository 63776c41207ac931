#include "tenon/ops/conversion.h"

#include "base/float16.h"
#include "base/narrow_types.h"
#include "ops/axes.h"
#include "ops/elements.h"
#include "ops/run_kernels.h"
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

void CastToNarrow(const ops::Cast& cast, const Runs& runs) {
  if (IsInteger(cast.type)) {
    const IntegerRange range = RangeOf(cast.type);
    return runs.Map<double>([&](double x) {
      const bool fits =
          x > static_cast<double>(range.lowest - 1) && x < static_cast<double>(range.highest + 1);
      return fits ? x : 0;
    });
  }
  const RunBuffer<double> values = runs.a.Read<double>();
  for (int64_t index = 0; index < runs.run.count; ++index) {
    static_cast<uint8_t*>(runs.output)[runs.run.first + index * runs.run.stride] =
        EncodeNarrowFloat(cast, values[index]);
  }
}

void EvaluateCast(const Operator& op, const Operands& inputs,
                  std::span<const MutableTensorView> outputs) {
  const TensorView stored(inputs[0].Data(), {inputs[0].Type(), inputs[0].GetShape()});
  const std::array operands = {&stored};
  EvaluateInRuns(ComputeCast, op, Operands(operands), outputs[0]);
}

std::vector<TensorInfo> InferQuantize(const Operator& op, const Operands& inputs) {
  const Encoding& encoding = op.As<ops::Quantize>().encoding;
  RequireNumbers(inputs[0].Info());
  Require(IsInteger(encoding.type) && encoding.quantization,
          "it needs a quantized encoding, not {} with {}", encoding.type, encoding.quantization);
  return {{encoding.type, inputs[0].GetShape(), encoding.quantization}};
}

std::vector<TensorInfo> InferDequantize(const Operator& op, const Operands& inputs) {
  const DataType type = op.As<ops::Dequantize>().type;
  Require(IsInteger(inputs[0].Type()), "it takes a quantized tensor, not {}", inputs[0].Info());
  Require(IsFloat(type), "its result must be a float type, not {}", type);
  return {{type, inputs[0].GetShape()}};
}

/// For integers of up to 16 bits whose scale changes every few elements, as in a `MatMul`'s
/// weights, so that runs with one scale would be short or strided. A row has every scale.
void DequantizeRows(const TensorView& input, int64_t inner, std::span<float> output) {
  const Quantization& quantization = input.Info().quantization;
  const int64_t columns = quantization.Count() * inner;
  const RunReader reader({input.Type()});
  RunBuffer<float> scales;
  RunBuffer<float> zero_points;
  RunBuffer<float> stored;
  for (int64_t first = 0; first < columns; first += kRunLength) {
    const int64_t count = std::min(kRunLength, columns - first);
    for (int64_t channel = first / inner, index = 0; index < count; ++channel) {
      const float scale = quantization.Scale(channel);
      const auto zero_point = static_cast<float>(quantization.ZeroPoint(channel));
      for (; index < std::min(count, (channel + 1) * inner - first); ++index) {
        scales[index] = scale;
        zero_points[index] = zero_point;
      }
    }
    for (int64_t start = first; start < std::ssize(output); start += columns) {
      reader.Read(input.Data(), {start, count}, stored.data());
      for (int64_t index = 0; index < count; ++index) {
        output[start + index] = (stored[index] - zero_points[index]) * scales[index];
      }
    }
  }
}

void EvaluateDequantize(const Operator& op, const Operands& inputs,
                        std::span<const MutableTensorView> outputs) {
  const TensorInfo& input = inputs[0].Info();
  if (input.quantization.IsPerAxis() && SizeOf(input.type) <= 2 &&
      outputs[0].Type() == DataType::Float32) {
    const int64_t inner = SplitAtAxis(input.shape, input.quantization.Axis()).inner;
    if (inner < kRunLength / 2) {
      return DequantizeRows(inputs[0], inner, outputs[0].AsMutable<float>());
    }
  }
  EvaluateInRuns(ComputeConversion, op, inputs, outputs[0]);
}

/// Writes the numbers that the operand stands for.
void CopyReals(const Runs& runs) {
  if (runs.SuitFloatsTo(DataType::Float32)) {
    runs.MapFloats([](float x) { return x; });
  } else if (runs.SuitFloatsTo(DataType::Float16)) {
    runs.MapFloats([](float x) { return FloatToFloat16(x); });
  } else if (runs.SuitFloatsTo(DataType::BFloat16)) {
    runs.MapFloats([](float x) { return FloatToBFloat16(x); });
  } else {
    runs.Map<double>([](double x) { return x; });
  }
}

}  // namespace

void ComputeCast(const Operator& op, const Runs& runs) {
  const DataType from = runs.a.reader.Type();
  const DataType to = runs.writer.Type();
  // A 64-bit integer would be rounded twice on its way through a double.
  if (runs.AreExact()) {
    runs.Map<int64_t>([](int64_t x) { return x; });
  } else if (IsNarrow(to)) {
    CastToNarrow(op.As<ops::Cast>(), runs);
  } else if (from == DataType::Int64 && to == DataType::Float32) {
    runs.Map<int64_t>([](int64_t x) -> double { return static_cast<float>(x); });
  } else if (from == DataType::UInt64 && to == DataType::Float32) {
    runs.Map<int64_t>(
        [](int64_t x) -> double { return static_cast<float>(static_cast<uint64_t>(x)); });
  } else {
    CopyReals(runs);
  }
}

void ComputeConversion(const Operator& /*op*/, const Runs& runs) {
  if (runs.a.reader.IsQuantized() && runs.writer.IsQuantized()) {
    const float ratio = quantized::Ratio(runs.a.Scale(), runs.OutputScale());
    return runs.Map<int64_t>([=](int64_t x) { return quantized::ScaledSteps(x, ratio); });
  }
  CopyReals(runs);
}

const OperatorDefinition& ops::Cast::Definition() {
  static constexpr OperatorDefinition kDefinition{
      .name = "Cast", .infer = InferCast, .evaluate = EvaluateCast};
  return kDefinition;
}

const OperatorDefinition& ops::Quantize::Definition() {
  static constexpr OperatorDefinition kDefinition{
      .name = "Quantize", .infer = InferQuantize, .evaluate = EvaluateInRuns<ComputeConversion>};
  return kDefinition;
}

const OperatorDefinition& ops::Dequantize::Definition() {
  static constexpr OperatorDefinition kDefinition{
      .name = "Dequantize", .infer = InferDequantize, .evaluate = EvaluateDequantize};
  return kDefinition;
}

}  // namespace tenon

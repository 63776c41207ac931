#include "tenon/ops/conversion.h"

#include "base/interruption.h"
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

void EvaluateDequantize(const Operator& op, const Operands& inputs,
                        std::span<const MutableTensorView> outputs) {
  if (inputs[0].Type() == DataType::Int8 && outputs[0].Type() == DataType::Float32) {
    return DequantizeInt8(inputs[0], outputs[0].AsMutable<float>());
  }
  EvaluateInRuns(ComputeConversion, op, inputs, outputs[0]);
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
    runs.Map<double>([](double x) { return x; });
  }
}

void ComputeConversion(const Operator& /*op*/, const Runs& runs) {
  if (runs.a.reader.IsQuantized() && runs.writer.IsQuantized()) {
    const float ratio = quantized::Ratio(runs.a.Scale(), runs.OutputScale());
    return runs.Map<int64_t>([=](int64_t x) { return quantized::ScaledSteps(x, ratio); });
  }
  runs.Map<double>([](double x) { return x; });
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

#include "ops/linear_quantization.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/arithmetic.h"
#include "base/narrow_types.h"
#include "ops/axes.h"
#include "ops/runs.h"
#include "ops/validation.h"

namespace tenon {
namespace {

bool MayBeOneElement(const Shape& shape) {
  return !shape.HasRank() ||
         std::ranges::all_of(shape, [](int64_t size) { return MayBeEqual(size, 1); });
}

/// The axis of the data along which the parameters' first one runs.
int FirstAxis(const Shape& data, const Shape& parameters, int axis) {
  return parameters.Rank() == 1 ? axis : data.Rank() - parameters.Rank();
}

void CheckParameters(const Operands& inputs, int slot, int axis, int64_t block_size) {
  if (!inputs.Has(slot)) {
    return;
  }
  const std::string_view what = slot == 1 ? "scales" : "zero points";
  const Shape& data = inputs[0].GetShape();
  const Shape& shape = inputs[slot].GetShape();
  Require(!inputs[slot].Info().quantization && inputs[slot].Type() != DataType::Bool,
          "the {} must be plain numbers, not {}", what, inputs[slot].Info());
  if (!data.HasRank() || MayBeOneElement(shape)) {
    return;
  }
  bool fits = shape.Rank() <= data.Rank();
  if (fits && (shape.Rank() == 1 || block_size > 1)) {
    axis = NormalizeAxis(axis, data.Rank());
  }
  for (int index = 0; fits && index < shape.Rank(); ++index) {
    const int position = FirstAxis(data, shape, axis) + index;
    const int64_t size = data[position];
    fits = shape[index] == 1 || size == Shape::kUnknown ||
           MayBeEqual(shape[index], position == axis ? DivideRoundingUp(size, block_size) : size);
  }
  Require(fits, "{} of the shape {} do not fit the data {}, in blocks of {} along axis {}", what,
          shape, data, block_size, axis);
}

template <class Descriptor>
std::vector<TensorInfo> InferLinear(const Descriptor& op, const Operands& inputs) {
  Require(op.block_size > 0, "the block size {} is not positive", op.block_size);
  RequireNumbers(inputs[0].Info());
  Require(!inputs[0].Info().quantization, "its data already has {}", inputs[0].Info().quantization);
  CheckParameters(inputs, 1, op.axis, op.block_size);
  CheckParameters(inputs, 2, op.axis, op.block_size);
  return {{op.type, inputs[0].GetShape()}};
}

/// Gives each element of a run of the data its scale, or its zero point.
class ParameterReader {
 public:
  /// `usual` stands for an input that was left out.
  template <class Descriptor>
  ParameterReader(const Descriptor& op, const Operands& inputs, int slot, const double& usual)
      : tensor_(inputs.Has(slot) ? inputs[slot] : TensorView(&usual, {DataType::Float64})),
        layout_(inputs[0].GetShape(), tensor_.GetShape(), op.axis, op.block_size),
        reader_(tensor_.Info()) {}

  RunBuffer<double> Read(int64_t row, int64_t column, int64_t count) const {
    const int64_t block = layout_.RunLength();
    const int64_t first = layout_.RowOffset(row);
    RunBuffer<double> values;
    for (int64_t done = 0, length = 0; done < count; done += length) {
      const int64_t at = column + done;
      length = block == 1 ? count : std::min(count - done, block - at % block);
      reader_.Read(tensor_.Data(), {first + at / block, length, block == 1 ? 1 : 0}, &values[done]);
    }
    return values;
  }

 private:
  TensorView tensor_;
  ParameterLayout layout_;
  RunReader reader_;
};

/// Calls `visit(run, values, scales, zero_points)` for each run of the data. It may change the
/// values.
template <class Descriptor, class Visit>
void ForEachScaledRun(const Descriptor& op, const Operands& inputs, const Visit& visit) {
  static constexpr double kScale = 1;
  static constexpr double kZeroPoint = 0;
  const ParameterReader scales(op, inputs, 1, kScale);
  const ParameterReader zero_points(op, inputs, 2, kZeroPoint);
  const RunReader reader(inputs[0].Info());
  const Shape& shape = inputs[0].GetShape();
  const int64_t length = shape.Rank() > 0 ? shape[shape.Rank() - 1] : 1;
  RunBuffer<double> values;
  for (int64_t row = 0, rows = shape.ElementCount() / length; row < rows; ++row) {
    ForEachRun(reader, {row * length, length}, [&](ElementRun run, int64_t column) {
      reader.Read(inputs[0].Data(), run, values.data());
      visit(run, values, scales.Read(row, column, run.count),
            zero_points.Read(row, column, run.count));
    });
  }
}

std::vector<TensorInfo> InferQuantizeLinear(const Operator& op, const Operands& inputs) {
  const auto& quantize = op.As<ops::QuantizeLinear>();
  Require(IsFloat(inputs[0].Type()) && inputs[1].Type() == inputs[0].Type(),
          "the data and the scales must have one float type, not {} and {}", inputs[0].Type(),
          inputs[1].Type());
  Require(IsNarrow(quantize.type) || (IsInteger(quantize.type) && SizeOf(quantize.type) <= 2),
          "it cannot quantize to {}", quantize.type);
  return InferLinear(quantize, inputs);
}

void EvaluateQuantize(const Operator& op, const Operands& inputs,
                      std::span<const MutableTensorView> outputs) {
  const auto& quantize = op.As<ops::QuantizeLinear>();
  const RunWriter writer(outputs[0].Info());
  auto* const output = static_cast<uint8_t*>(outputs[0].MutableData());
  const RunWriter to_data_type(inputs[0].Info());
  const RunReader from_data_type(inputs[0].Info());
  ForEachScaledRun(
      quantize, inputs,
      [&](ElementRun run, auto& steps, const auto& scales, const auto& zero_points) {
        std::transform(steps.begin(), steps.begin() + run.count, scales.begin(), steps.begin(),
                       std::divides());
        // The quotient is rounded to the data's type.
        RunBuffer<double> rounded;
        to_data_type.Write(steps.data(), rounded.data(), {0, run.count});
        from_data_type.Read(rounded.data(), {0, run.count}, steps.data());
        if (IsInteger(quantize.type)) {
          for (int64_t index = 0; index < run.count; ++index) {
            steps[index] =
                (std::isnan(steps[index]) ? 0 : std::rint(steps[index])) + zero_points[index];
          }
          return writer.Write(steps.data(), output, run);
        }
        for (int64_t index = 0; index < run.count; ++index) {
          output[run.first + index] = EncodeNarrowFloat(
              {quantize.type, quantize.saturate},
              zero_points[index] != 0 ? steps[index] + zero_points[index] : steps[index]);
        }
      });
}

std::vector<TensorInfo> InferDequantizeLinear(const Operator& op, const Operands& inputs) {
  const auto& dequantize = op.As<ops::DequantizeLinear>();
  const DataType type = inputs[0].Type();
  Require(IsNarrow(type) || (IsInteger(type) && SizeOf(type) <= 4), "it cannot dequantize {}",
          type);
  const bool only_subtracts =
      !inputs.Has(1) && IsInteger(type) && (!inputs.Has(2) || inputs[2].Type() == type);
  Require(IsFloat(dequantize.type) || (IsInteger(dequantize.type) && only_subtracts),
          "its result must be a float type, not {}", dequantize.type);
  return InferLinear(dequantize, inputs);
}

void EvaluateDequantizeLinear(const Operator& op, const Operands& inputs,
                              std::span<const MutableTensorView> outputs) {
  const auto& dequantize = op.As<ops::DequantizeLinear>();
  const RunWriter writer(outputs[0].Info());
  ForEachScaledRun(dequantize, inputs,
                   [&](ElementRun run, auto& values, const auto& scales, const auto& zero_points) {
                     if (IsInteger(dequantize.type)) {
                       RunBuffer<int64_t> centered;
                       for (int64_t index = 0; index < run.count; ++index) {
                         centered[index] = static_cast<int64_t>(values[index] - zero_points[index]);
                       }
                       return writer.Write(centered.data(), outputs[0].MutableData(), run);
                     }
                     for (int64_t index = 0; index < run.count; ++index) {
                       values[index] = static_cast<float>(values[index] - zero_points[index]) *
                                       static_cast<float>(scales[index]);
                     }
                     writer.Write(values.data(), outputs[0].MutableData(), run);
                   });
}

}  // namespace

ParameterLayout::ParameterLayout(const Shape& data, const Shape& parameters, int blocked_axis,
                                 int64_t size)
    : shape(data.Rank() > 0 ? data : Shape{1}) {
  if (parameters.ElementCount() == 1) {
    return;
  }
  if (parameters.Rank() == 1 || size > 1) {
    axis = NormalizeAxis(blocked_axis, data.Rank());
    block_size = size;
  }
  const Strides dense = DenseStrides(parameters);
  for (int index = 0; index < parameters.Rank(); ++index) {
    strides[FirstAxis(data, parameters, axis) + index] = parameters[index] == 1 ? 0 : dense[index];
  }
}

int64_t ParameterLayout::RowOffset(int64_t row) const {
  int64_t offset = 0;
  for (int index = shape.Rank() - 2; index >= 0; row /= shape[index--]) {
    offset += row % shape[index] / (index == axis ? block_size : 1) * strides[index];
  }
  return offset;
}

int64_t ParameterLayout::RunLength() const {
  const int last = shape.Rank() - 1;
  return strides[last] == 0 ? shape[last] : std::min(shape[last], axis == last ? block_size : 1);
}

const OperatorDefinition& ops::QuantizeLinear::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "QuantizeLinear",
                                                  .required_inputs = 2,
                                                  .max_inputs = 3,
                                                  .infer = InferQuantizeLinear,
                                                  .evaluate = EvaluateQuantize};
  return kDefinition;
}

const OperatorDefinition& ops::DequantizeLinear::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "DequantizeLinear",
                                                  .max_inputs = 3,
                                                  .infer = InferDequantizeLinear,
                                                  .evaluate = EvaluateDequantizeLinear};
  return kDefinition;
}

}  // namespace tenon

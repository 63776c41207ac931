#include "ops/linear_quantization.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "base/memory_budget.h"
#include "base/narrow_types.h"
#include "ops/axes.h"
#include "ops/elements.h"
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

/// Calls `visit(index, scale, zero_point)` for each element.
template <class Descriptor, class Visit>
void ForEachElement(const Descriptor& op, const Operands& inputs, const Visit& visit) {
  const Shape& shape = inputs[0].GetShape();
  const int64_t length = shape.Rank() > 0 ? shape[shape.Rank() - 1] : 1;
  BudgetedVector<double> scales(length, 1);
  BudgetedVector<double> zero_points(length, 0);
  const auto fill = [&](int slot, int64_t row, BudgetedVector<double>& values) {
    if (!inputs.Has(slot)) {
      return;
    }
    const ParameterLayout layout(shape, inputs[slot].GetShape(), op.axis, op.block_size);
    const ElementReader reader(inputs[slot]);
    const int64_t run = layout.RunLength();
    for (int64_t first = 0, source = layout.RowOffset(row); first < length; first += run) {
      std::fill_n(&values[first], std::min(run, length - first), reader.Stored(source++));
    }
  };
  const int64_t rows = shape.ElementCount() / length;
  for (int64_t row = 0; row < rows; ++row) {
    fill(1, row, scales);
    fill(2, row, zero_points);
    for (int64_t column = 0; column < length; ++column) {
      visit(row * length + column, scales[column], zero_points[column]);
    }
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
  const ElementReader reader(inputs[0]);
  const ElementWriter writer(outputs[0]);
  double storage = 0;
  const MutableTensorView rounded(&storage, TensorInfo{inputs[0].Type()});
  const bool is_integer = IsInteger(quantize.type);
  ForEachElement(quantize, inputs, [&](int64_t index, double scale, double zero_point) {
    ElementWriter(rounded).SetStored(0, reader.Stored(index) / scale);
    const double steps = ElementReader(rounded).Stored(0);
    if (is_integer) {
      writer.SetStored(index, (std::isnan(steps) ? 0 : std::rint(steps)) + zero_point);
    } else {
      static_cast<uint8_t*>(outputs[0].MutableData())[index] = EncodeNarrowFloat(
          {quantize.type, quantize.saturate}, zero_point != 0 ? steps + zero_point : steps);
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
  const ElementReader reader(inputs[0]);
  const ElementWriter writer(outputs[0]);
  const bool is_integer = IsInteger(dequantize.type);
  ForEachElement(dequantize, inputs, [&](int64_t index, double scale, double zero_point) {
    const double centered = reader.Stored(index) - zero_point;
    if (is_integer) {
      writer.SetInteger(index, static_cast<int64_t>(centered));
    } else {
      writer.SetStored(index, static_cast<float>(centered) * static_cast<float>(scale));
    }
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

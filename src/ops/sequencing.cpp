#include "tenon/ops/sequencing.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "base/arithmetic.h"
#include "base/interruption.h"
#include "base/memory_budget.h"
#include "ops/axes.h"
#include "ops/data_movement.h"
#include "ops/elements.h"
#include "ops/strided_walk.h"
#include "ops/validation.h"

namespace tenon {
namespace {

using Outputs = std::span<const MutableTensorView>;

int64_t RangeLength(const Operands& inputs) {
  const ElementReader start(inputs[0]);
  const ElementReader limit(inputs[1]);
  const ElementReader step(inputs[2]);
  Require(step.Real(0) != 0, "its step is zero");
  double length = std::ceil((limit.Real(0) - start.Real(0)) / step.Real(0));
  if (inputs[0].Type() == DataType::Float32) {
    // As other runtimes do: in double, a range from 0 to 0.3F by 0.1F would have four elements.
    length =
        std::ceil(static_cast<float>(limit.Real(0) - start.Real(0)) / inputs[2].As<float>()[0]);
  }
  constexpr double kLongest = 0x1p52;
  Require(length < kLongest, "it would have {} elements", length);
  if (!IsExact(inputs[0].Info())) {
    return static_cast<int64_t>(std::max(length, 0.0));
  }
  // A double cannot tell wide integers apart, so these are counted exactly.
  const bool rises = step.Real(0) > 0;
  const int64_t low = (rises ? start : limit).Integer(0);
  const int64_t high = (rises ? limit : start).Integer(0);
  const auto stride = static_cast<uint64_t>(step.Integer(0));
  const auto distance = static_cast<uint64_t>(WrappingSubtract(high, low));
  return start.IsLess(low, high)
             ? static_cast<int64_t>(DivideRoundingUp(distance, rises ? stride : -stride))
             : 0;
}

std::vector<TensorInfo> InferRange(const Operator& /*op*/, const Operands& inputs) {
  bool is_known = true;
  for (int slot = 0; slot < inputs.Count(); ++slot) {
    const TensorInfo& info = inputs[slot].Info();
    RequireNumbers(info);
    RequireOneEncoding(inputs[0].Info(), info);
    RequireSupported(!info.quantization, "a range of quantized numbers is not supported");
    Require(!info.shape.IsKnown() || info.shape.ElementCount() == 1,
            "input {} must have one element, and is {}", slot, info);
    is_known = is_known && inputs.IsKnown(slot);
  }
  return {{inputs[0].Type(), {is_known ? RangeLength(inputs) : Shape::kUnknown}}};
}

void EvaluateRange(const Operator& /*op*/, const Operands& inputs, Outputs outputs) {
  const ElementReader start(inputs[0]);
  const ElementReader step(inputs[2]);
  const ElementWriter writer(outputs[0]);
  for (int64_t i = 0; i < outputs[0].GetShape()[0]; ++i) {
    if (IsExact(outputs[0].Info())) {
      writer.SetInteger(i, WrappingAdd(start.Integer(0), WrappingMultiply(i, step.Integer(0))));
    } else {
      writer.SetReal(i, start.Real(0) + static_cast<double>(i) * step.Real(0));
    }
  }
}

std::vector<TensorInfo> InferCumulativeSum(const Operator& /*op*/, const Operands& inputs) {
  const TensorInfo& data = inputs[0].Info();
  RequireNumbers(data);
  RequireWholeTensorScale(data);
  if (const auto axis = OneInteger(inputs[1], "the axis"); axis && data.shape.HasRank()) {
    NormalizeAxis(*axis, data.shape.Rank());
  }
  return {data};
}

void EvaluateCumulativeSum(const Operator& op, const Operands& inputs, Outputs outputs) {
  const auto& options = op.As<ops::CumulativeSum>();
  const AxisSplit split = SplitAtAxis(inputs[0].GetShape(), *OneInteger(inputs[1], "the axis"));
  const ElementReader reader(inputs[0]);
  const ElementWriter writer(outputs[0]);
  const bool is_exact = IsExact(inputs[0].Info()) && IsExact(outputs[0].Info());
  for (int64_t line = 0; line < split.outer * split.inner; ++line) {
    int64_t integer_sum = 0;
    double real_sum = 0;
    for (int64_t step = 0; step < split.length; ++step) {
      const int64_t index = split.Index(line, options.reverse ? split.length - 1 - step : step);
      if (is_exact) {
        const int64_t before =
            std::exchange(integer_sum, WrappingAdd(integer_sum, reader.Integer(index)));
        writer.SetInteger(index, options.exclusive ? before : integer_sum);
      } else {
        const double before = std::exchange(real_sum, real_sum + reader.Real(index));
        writer.SetReal(index, options.exclusive ? before : real_sum);
      }
    }
  }
}

std::vector<TensorInfo> InferTopK(const Operator& op, const Operands& inputs) {
  const TensorInfo& data = inputs[0].Info();
  RequireNumbers(data);
  RequireWholeTensorScale(data);
  const int64_t k = OneSize(inputs[1], "k");
  Shape shape = data.shape;
  if (shape.HasRank()) {
    int64_t& size = shape[NormalizeAxis(op.As<ops::TopK>().axis, shape.Rank())];
    Require(size == Shape::kUnknown || k <= size, "k is {}, and the axis has {} elements", k, size);
    size = k;
  }
  return {WithShape(data, shape), {DataType::Int64, shape}};
}

void EvaluateTopK(const Operator& op, const Operands& inputs, Outputs outputs) {
  const auto& top = op.As<ops::TopK>();
  const AxisSplit from = SplitAtAxis(inputs[0].GetShape(), top.axis);
  const AxisSplit to = SplitAtAxis(outputs[0].GetShape(), top.axis);
  const ElementReader reader(inputs[0]);
  const auto is_less = [&](int64_t i, int64_t j) {
    if (!IsFloat(inputs[0].Type())) {
      return reader.IsLess(reader.Integer(i), reader.Integer(j));
    }
    return !std::isnan(reader.Real(i)) && !(reader.Real(i) >= reader.Real(j));
  };
  BudgetedVector<int64_t> order(from.length);
  for (int64_t line = 0; line < from.outer * from.inner; ++line) {
    std::iota(order.begin(), order.end(), 0);
    std::ranges::partial_sort(order, order.begin() + to.length, [&](int64_t a, int64_t b) {
      const int64_t low = from.Index(line, top.smallest ? a : b);
      const int64_t high = from.Index(line, top.smallest ? b : a);
      return is_less(low, high) || (!is_less(high, low) && a < b);
    });
    for (int64_t place = 0; place < to.length; ++place) {
      CountWork(32);
      std::memcpy(MutableElementAddress(outputs[0], to.Index(line, place)),
                  ElementAddress(inputs[0], from.Index(line, order[place])),
                  SizeOf(inputs[0].Type()));
      outputs[1].AsMutable<int64_t>()[to.Index(line, place)] = order[place];
    }
  }
}

std::vector<TensorInfo> InferNonZero(const Operator& /*op*/, const Operands& inputs) {
  const Shape& shape = inputs[0].GetShape();
  return {{DataType::Int64,
           {OneSize(inputs[1], "the count"), shape.HasRank() ? shape.Rank() : Shape::kUnknown}}};
}

void EvaluateNonZero(const Operator& /*op*/, const Operands& inputs, Outputs outputs) {
  const Shape& shape = inputs[0].GetShape();
  const int64_t expected = outputs[0].GetShape()[0];
  const std::span<int64_t> positions = outputs[0].AsMutable<int64_t>();
  const ElementReader reader(inputs[0]);
  StridedWalk walk(shape);
  int64_t found = 0;
  for (int64_t left = shape.ElementCount(); left > 0; --left, walk.Next()) {
    if (reader.Real(walk.Offset()) != 0 && found++ < expected) {
      for (int axis = 0; axis < shape.Rank(); ++axis) {
        positions[(found - 1) * shape.Rank() + axis] = walk.Position(axis);
      }
    }
  }
  Require(found == expected, "{} elements are not zero, and the count is {}", found, expected);
}

}  // namespace

const OperatorDefinition& ops::Range::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "Range",
                                                  .required_inputs = 3,
                                                  .max_inputs = 3,
                                                  .shape_operands = 0b111,
                                                  .infer = InferRange,
                                                  .evaluate = EvaluateRange};
  return kDefinition;
}

const OperatorDefinition& ops::CumulativeSum::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "CumulativeSum",
                                                  .required_inputs = 2,
                                                  .max_inputs = 2,
                                                  .shape_operands = 0b10,
                                                  .can_requantize = true,
                                                  .infer = InferCumulativeSum,
                                                  .evaluate = EvaluateCumulativeSum};
  return kDefinition;
}

const OperatorDefinition& ops::TopK::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "TopK",
                                                  .required_inputs = 2,
                                                  .max_inputs = 2,
                                                  .shape_operands = 0b10,
                                                  .infer = InferTopK,
                                                  .evaluate = EvaluateTopK};
  return kDefinition;
}

const OperatorDefinition& ops::NonZero::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "NonZero",
                                                  .required_inputs = 2,
                                                  .max_inputs = 2,
                                                  .shape_operands = 0b10,
                                                  .infer = InferNonZero,
                                                  .evaluate = EvaluateNonZero};
  return kDefinition;
}

}  // namespace tenon

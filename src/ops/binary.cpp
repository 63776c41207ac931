#include <cmath>

#include "ops/broadcast.h"
#include "ops/elements.h"
#include "ops/quantized.h"
#include "ops/strided_walk.h"
#include "ops/validation.h"
#include "tenon/ops/elementwise.h"

namespace tenon {
namespace {

using ops::BinaryFunction;

/// In the order of the enumeration.
constexpr auto kBinaryNames =
    std::to_array<std::string_view>({"Add", "Subtract", "Multiply", "Divide", "Power", "Minimum",
                                     "Maximum", "SquaredDifference", "PRelu"});

double ApplyToReals(BinaryFunction function, double a, double b) {
  switch (function) {
    case BinaryFunction::Add:
      return a + b;
    case BinaryFunction::Subtract:
      return a - b;
    case BinaryFunction::Multiply:
      return a * b;
    case BinaryFunction::Divide:
      return a / b;
    case BinaryFunction::Power:
      return std::pow(a, b);
    case BinaryFunction::Minimum:
      return a < b || std::isnan(a) ? a : b;
    case BinaryFunction::Maximum:
      return a > b || std::isnan(a) ? a : b;
    case BinaryFunction::SquaredDifference:
      return (a - b) * (a - b);
    case BinaryFunction::PRelu:
      break;
  }
  return a < 0 ? a * b : a;
}

int64_t DivideIntegers(int64_t a, int64_t b, bool is_unsigned) {
  Require(b != 0, "an integer is divided by zero");
  if (is_unsigned) {
    return static_cast<int64_t>(static_cast<uint64_t>(a) / static_cast<uint64_t>(b));
  }
  // The lowest integer divided by -1 traps.
  return b == -1 ? WrappingSubtract(0, a) : a / b;
}

int64_t IntegerPower(int64_t base, int64_t exponent, bool is_unsigned) {
  if (exponent < 0 && !is_unsigned) {
    // The reciprocal rounds toward zero.
    Require(base != 0, "the integer zero is raised to a negative power");
    if (base != 1 && base != -1) {
      return 0;
    }
  }
  int64_t result = 1;
  for (auto bits = static_cast<uint64_t>(exponent); bits != 0; bits >>= 1) {
    result = (bits & 1U) != 0 ? WrappingMultiply(result, base) : result;
    base = WrappingMultiply(base, base);
  }
  return result;
}

/// `is_unsigned` says that the two hold the bits of uint64 values.
int64_t ApplyToIntegers(BinaryFunction function, int64_t a, int64_t b, bool is_unsigned) {
  const bool is_less = is_unsigned ? static_cast<uint64_t>(a) < static_cast<uint64_t>(b) : a < b;
  switch (function) {
    case BinaryFunction::Add:
      return WrappingAdd(a, b);
    case BinaryFunction::Subtract:
      return WrappingSubtract(a, b);
    case BinaryFunction::Multiply:
      return WrappingMultiply(a, b);
    case BinaryFunction::Divide:
      return DivideIntegers(a, b, is_unsigned);
    case BinaryFunction::Power:
      return IntegerPower(a, b, is_unsigned);
    case BinaryFunction::Minimum:
      return is_less ? a : b;
    case BinaryFunction::Maximum:
      return is_less ? b : a;
    case BinaryFunction::SquaredDifference:
      return WrappingMultiply(WrappingSubtract(a, b), WrappingSubtract(a, b));
    case BinaryFunction::PRelu:
      break;
  }
  return a < 0 && !is_unsigned ? WrappingMultiply(a, b) : a;
}

bool HasQuantizedFormula(BinaryFunction function) {
  return function == BinaryFunction::Add || function == BinaryFunction::Subtract ||
         function == BinaryFunction::Multiply;
}

/// One element of a quantized input.
struct Centered {
  int64_t value;
  float scale;
};

float ApplyToQuantized(BinaryFunction function, Centered a, Centered b, float output_scale) {
  if (function == BinaryFunction::Multiply) {
    return quantized::ScaledSteps(WrappingMultiply(a.value, b.value),
                                  quantized::ProductRatio(a.scale, b.scale, output_scale));
  }
  const float b_ratio = quantized::Ratio(b.scale, output_scale);
  return quantized::SumSteps(a.value, quantized::Ratio(a.scale, output_scale), b.value,
                             function == BinaryFunction::Add ? b_ratio : -b_ratio);
}

std::vector<TensorInfo> InferBinary(const Operator& op, const Operands& inputs) {
  const BinaryFunction function = op.As<ops::Binary>().function;
  RequireEnumerator(function, BinaryFunction::PRelu, "binary function");
  const TensorInfo& a = inputs[0].Info();
  const TensorInfo& b = inputs[1].Info();
  Require(a.type == b.type, "its inputs must have one type, not {} and {}", a.type, b.type);
  Require(IsExact(a) == IsExact(b), "one of its inputs is quantized and the other is not");
  if (function != BinaryFunction::Minimum && function != BinaryFunction::Maximum) {
    RequireNumbers(a);
  }
  RequireWholeTensorScale(a);
  return {WithShape(a, BroadcastShapes(a.shape, b.shape))};
}

void EvaluateBinary(const Operator& op, const Operands& inputs,
                    std::span<const MutableTensorView> outputs) {
  const BinaryFunction function = op.As<ops::Binary>().function;
  const Shape& shape = outputs[0].GetShape();
  const ElementReader a(inputs[0]);
  const ElementReader b(inputs[1]);
  const ElementWriter writer(outputs[0]);
  const bool is_exact = IsExact(inputs[0].Info()) && IsExact(outputs[0].Info());
  const bool is_unsigned = inputs[0].Type() == DataType::UInt64;
  const bool has_formula = a.IsQuantized() && writer.IsQuantized() && HasQuantizedFormula(function);
  StridedWalk a_walk(shape, BroadcastStrides(inputs[0].GetShape(), shape));
  StridedWalk b_walk(shape, BroadcastStrides(inputs[1].GetShape(), shape));
  const int64_t count = shape.ElementCount();
  for (int64_t index = 0; index < count; ++index, a_walk.Next(), b_walk.Next()) {
    const int64_t i = a_walk.Offset();
    const int64_t j = b_walk.Offset();
    if (is_exact) {
      writer.SetInteger(index, ApplyToIntegers(function, a.Integer(i), b.Integer(j), is_unsigned));
    } else if (has_formula) {
      writer.SetSteps(index, ApplyToQuantized(function, {a.Centered(i), a.Scale(i)},
                                              {b.Centered(j), b.Scale(j)}, writer.Scale(index)));
    } else {
      writer.SetReal(index, ApplyToReals(function, a.Real(i), b.Real(j)));
    }
  }
}

std::string DescribeBinary(const Operator& op) {
  return std::string(EntryFor(kBinaryNames, op.As<ops::Binary>().function));
}

}  // namespace

const OperatorDefinition& ops::Binary::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "Binary",
                                                  .required_inputs = 2,
                                                  .max_inputs = 2,
                                                  .can_requantize = true,
                                                  .infer = InferBinary,
                                                  .evaluate = EvaluateBinary,
                                                  .describe = DescribeBinary};
  return kDefinition;
}

}  // namespace tenon

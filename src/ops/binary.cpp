#include "ops/binary.h"

#include <cmath>

#include "ops/broadcast.h"
#include "ops/elements.h"
#include "ops/strided_walk.h"
#include "ops/validation.h"
#include "tenon/backend/quantized.h"
#include "tenon/ops/elementwise.h"

namespace tenon {
namespace {

using ops::BinaryFunction;

/// In the order of the enumeration.
constexpr auto kBinaryNames = std::to_array<std::string_view>(
    {"Add", "Subtract", "Multiply", "Divide", "Power", "Minimum", "Maximum", "SquaredDifference",
     "PRelu", "FloorDivide", "Modulo", "Remainder", "Atan2", "BitwiseAnd", "BitwiseOr",
     "BitwiseXor", "ShiftLeft", "ShiftRight"});

double FloorModulo(double a, double b) {
  const double remainder = std::fmod(a, b);
  if (remainder == 0) {
    return std::copysign(0, b);
  }
  return (remainder < 0) != (b < 0) ? remainder + b : remainder;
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

/// The quotient and the remainder, rounded toward zero or down.
std::pair<int64_t, int64_t> DivideFully(int64_t a, int64_t b, bool is_unsigned, bool down) {
  const int64_t quotient = DivideIntegers(a, b, is_unsigned);
  const int64_t remainder = WrappingSubtract(a, WrappingMultiply(quotient, b));
  if (down && !is_unsigned && remainder != 0 && (remainder < 0) != (b < 0)) {
    return {quotient - 1, remainder + b};
  }
  return {quotient, remainder};
}

int64_t Shift(int64_t a, int64_t count, DataType type, bool left) {
  const bool is_negative = a < 0 && type != DataType::UInt64;
  if (static_cast<uint64_t>(count) >= 8 * SizeOf(type)) {
    return !left && is_negative ? -1 : 0;
  }
  const auto bits = static_cast<uint64_t>(a);
  return !left && is_negative ? a >> count
                              : static_cast<int64_t>(left ? bits << count : bits >> count);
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
  RequireEnumerator(function, BinaryFunction::ShiftRight, "binary function");
  const TensorInfo& a = inputs[0].Info();
  const TensorInfo& b = inputs[1].Info();
  Require(a.type == b.type, "its inputs must have one type, not {} and {}", a.type, b.type);
  Require(IsExact(a) == IsExact(b), "one of its inputs is quantized and the other is not");
  const bool is_bitwise = function >= BinaryFunction::BitwiseAnd;
  Require(!is_bitwise || IsExact(a), "it takes plain integers, not {}", a);
  Require(function != BinaryFunction::Atan2 || !IsExact(a), "it takes no plain integers");
  const bool takes_booleans = function == BinaryFunction::Minimum ||
                              function == BinaryFunction::Maximum ||
                              (is_bitwise && function <= BinaryFunction::BitwiseXor);
  if (!takes_booleans) {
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
  const bool has_formula = a.IsQuantized() && writer.IsQuantized() && HasQuantizedFormula(function);
  const Encoding encoding = inputs[0].Info().GetEncoding();
  StridedWalk a_walk(shape, BroadcastStrides(inputs[0].GetShape(), shape));
  StridedWalk b_walk(shape, BroadcastStrides(inputs[1].GetShape(), shape));
  const int64_t count = shape.ElementCount();
  for (int64_t index = 0; index < count; ++index, a_walk.Next(), b_walk.Next()) {
    const int64_t i = a_walk.Offset();
    const int64_t j = b_walk.Offset();
    if (is_exact) {
      writer.SetInteger(index,
                        ApplyToIntegers(function, a.Integer(i), b.Integer(j), inputs[0].Type()));
    } else if (has_formula) {
      writer.SetSteps(index, ApplyToQuantized(function, {a.Centered(i), a.Scale(i)},
                                              {b.Centered(j), b.Scale(j)}, writer.Scale(index)));
    } else {
      writer.SetReal(index, ApplyToElements(function, a.Real(i), b.Real(j), encoding));
    }
  }
}

std::string DescribeBinary(const Operator& op) {
  return std::string(EntryFor(kBinaryNames, op.As<ops::Binary>().function));
}

}  // namespace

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
      return a < 0 ? a * b : a;
    case BinaryFunction::FloorDivide:
      return std::floor(a / b);
    case BinaryFunction::Modulo:
      return FloorModulo(a, b);
    case BinaryFunction::Remainder:
      return std::fmod(a, b);
    case BinaryFunction::Atan2:
      return std::atan2(a, b);
    default:
      Fail(ErrorCode::InvalidArgument, "{} takes plain integers", EntryFor(kBinaryNames, function));
  }
}

double ApplyToElements(BinaryFunction function, double a, double b, const Encoding& encoding) {
  if (function == BinaryFunction::FloorDivide && encoding.type != DataType::Float64) {
    // The quotient is rounded to float32 first, as elsewhere: 1 // 0.1F is 10, and not 9.
    return std::floor(static_cast<float>(a / b));
  }
  if (function == BinaryFunction::SquaredDifference && encoding.quantization) {
    return ApplyToReals(function, static_cast<float>(a - b), 0);
  }
  return ApplyToReals(function, a, b);
}

int64_t ApplyToIntegers(BinaryFunction function, int64_t a, int64_t b, DataType type) {
  const bool is_unsigned = type == DataType::UInt64;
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
      return a < 0 && !is_unsigned ? WrappingMultiply(a, b) : a;
    case BinaryFunction::FloorDivide:
      return DivideFully(a, b, is_unsigned, true).first;
    case BinaryFunction::Modulo:
    case BinaryFunction::Remainder:
      return DivideFully(a, b, is_unsigned, function == BinaryFunction::Modulo).second;
    case BinaryFunction::BitwiseAnd:
      return a & b;
    case BinaryFunction::BitwiseOr:
      return a | b;
    case BinaryFunction::BitwiseXor:
      return a ^ b;
    case BinaryFunction::ShiftLeft:
    case BinaryFunction::ShiftRight:
      return Shift(a, b, type, function == BinaryFunction::ShiftLeft);
    case BinaryFunction::Atan2:
      break;
  }
  Fail(ErrorCode::InvalidArgument, "{} takes no plain integers", EntryFor(kBinaryNames, function));
}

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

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

double FloorModulo(double a, double b) {
  const double remainder = std::fmod(a, b);
  if (remainder == 0) {
    return std::copysign(0, b);
  }
  return (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

bool IsLess(int64_t a, int64_t b, DataType type) {
  return type == DataType::UInt64 ? static_cast<uint64_t>(a) < static_cast<uint64_t>(b) : a < b;
}

int64_t DivideIntegers(int64_t a, int64_t b, DataType type) {
  Require(b != 0, "an integer is divided by zero");
  if (type == DataType::UInt64) {
    return static_cast<int64_t>(static_cast<uint64_t>(a) / static_cast<uint64_t>(b));
  }
  // The lowest integer divided by -1 traps.
  return b == -1 ? WrappingSubtract(0, a) : a / b;
}

int64_t IntegerPower(int64_t base, int64_t exponent, DataType type) {
  if (IsLess(exponent, 0, type)) {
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
std::pair<int64_t, int64_t> DivideFully(int64_t a, int64_t b, DataType type, bool down) {
  const int64_t quotient = DivideIntegers(a, b, type);
  const int64_t remainder = WrappingSubtract(a, WrappingMultiply(quotient, b));
  if (down && remainder != 0 && IsLess(remainder, 0, type) != IsLess(b, 0, type)) {
    return {quotient - 1, remainder + b};
  }
  return {quotient, remainder};
}

int64_t Shift(int64_t a, int64_t count, DataType type, bool left) {
  const bool is_negative = IsLess(a, 0, type);
  if (static_cast<uint64_t>(count) >= 8 * SizeOf(type)) {
    return !left && is_negative ? -1 : 0;
  }
  const auto bits = static_cast<uint64_t>(a);
  return !left && is_negative ? a >> count
                              : static_cast<int64_t>(left ? bits << count : bits >> count);
}

/// A function takes the kinds of number that it has a form for.
struct BinaryEntry {
  std::string_view name;
  double (*reals)(double a, double b);
  int64_t (*integers)(int64_t a, int64_t b, DataType type) = nullptr;
  bool takes_booleans = false;
};

/// In the order of the enumeration.
constexpr auto kBinaryFunctions = std::to_array<BinaryEntry>({
    {"Add", [](auto a, auto b) { return a + b; },
     [](auto a, auto b, auto) { return WrappingAdd(a, b); }},
    {"Subtract", [](auto a, auto b) { return a - b; },
     [](auto a, auto b, auto) { return WrappingSubtract(a, b); }},
    {"Multiply", [](auto a, auto b) { return a * b; },
     [](auto a, auto b, auto) { return WrappingMultiply(a, b); }},
    {"Divide", [](auto a, auto b) { return a / b; }, DivideIntegers},
    {"Power", [](auto a, auto b) { return std::pow(a, b); }, IntegerPower},
    {"Minimum", [](auto a, auto b) { return a < b || std::isnan(a) ? a : b; },
     [](auto a, auto b, auto type) { return IsLess(a, b, type) ? a : b; }, true},
    {"Maximum", [](auto a, auto b) { return a > b || std::isnan(a) ? a : b; },
     [](auto a, auto b, auto type) { return IsLess(a, b, type) ? b : a; }, true},
    {"SquaredDifference", [](auto a, auto b) { return (a - b) * (a - b); },
     [](auto a, auto b, auto) {
       return WrappingMultiply(WrappingSubtract(a, b), WrappingSubtract(a, b));
     }},
    {"PRelu", [](auto a, auto b) { return a < 0 ? a * b : a; },
     [](auto a, auto b, auto type) { return IsLess(a, 0, type) ? WrappingMultiply(a, b) : a; }},
    {"FloorDivide", [](auto a, auto b) { return std::floor(a / b); },
     [](auto a, auto b, auto type) { return DivideFully(a, b, type, true).first; }},
    {"Modulo", FloorModulo,
     [](auto a, auto b, auto type) { return DivideFully(a, b, type, true).second; }},
    {"Remainder", [](auto a, auto b) { return std::fmod(a, b); },
     [](auto a, auto b, auto type) { return DivideFully(a, b, type, false).second; }},
    {"Atan2", [](auto a, auto b) { return std::atan2(a, b); }},
    {"BitwiseAnd", nullptr, [](auto a, auto b, auto) { return a & b; }, true},
    {"BitwiseOr", nullptr, [](auto a, auto b, auto) { return a | b; }, true},
    {"BitwiseXor", nullptr, [](auto a, auto b, auto) { return a ^ b; }, true},
    {"ShiftLeft", nullptr, [](auto a, auto b, auto type) { return Shift(a, b, type, true); }},
    {"ShiftRight", nullptr, [](auto a, auto b, auto type) { return Shift(a, b, type, false); }},
});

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
  const BinaryEntry& entry = EntryFor(kBinaryFunctions, op.As<ops::Binary>().function);
  const TensorInfo& a = inputs[0].Info();
  const TensorInfo& b = inputs[1].Info();
  Require(a.type == b.type, "its inputs must have one type, not {} and {}", a.type, b.type);
  Require(IsExact(a) == IsExact(b), "one of its inputs is quantized and the other is not");
  Require(entry.reals != nullptr || IsExact(a), "it takes plain integers, not {}", a);
  Require(entry.integers != nullptr || !IsExact(a), "it takes no plain integers");
  if (!entry.takes_booleans) {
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
  return std::string(EntryFor(kBinaryFunctions, op.As<ops::Binary>().function).name);
}

}  // namespace

double ApplyToReals(BinaryFunction function, double a, double b) {
  const BinaryEntry& entry = EntryFor(kBinaryFunctions, function);
  Require(entry.reals != nullptr, "{} takes plain integers", entry.name);
  return entry.reals(a, b);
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
  const BinaryEntry& entry = EntryFor(kBinaryFunctions, function);
  Require(entry.integers != nullptr, "{} takes no plain integers", entry.name);
  return entry.integers(a, b, type);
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

#include "ops/binary.h"

#include <cmath>

#include "ops/broadcast.h"
#include "ops/elements.h"
#include "ops/run_kernels.h"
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

/// A function takes the kinds of number that it has a form for. The others are null.
struct BinaryEntry {
  template <class Reals, class Integers = std::nullptr_t>
  constexpr BinaryEntry(std::string_view function, Reals on_reals, Integers on_integers = nullptr,
                        bool also_booleans = false)
      : name(function), reals(on_reals), integers(on_integers), takes_booleans(also_booleans) {
    if constexpr (!std::is_null_pointer_v<Reals>) {
      map_reals = [](const Runs& runs) {
        const auto apply = [](double a, double b) { return Reals()(a, b); };
        if (runs.SuitFloatsTo(DataType::Float32)) {
          return runs.MapFloats([=](float a, float b) { return static_cast<float>(apply(a, b)); });
        }
        runs.Map<double>(apply);
      };
    }
  }

  std::string_view name;
  double (*reals)(double a, double b);
  int64_t (*integers)(int64_t a, int64_t b, DataType type);
  bool takes_booleans;
  /// With `reals` inlined.
  void (*map_reals)(const Runs& runs) = nullptr;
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
    {"Modulo", [](auto a, auto b) { return FloorModulo(a, b); },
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

/// `Add`, `Subtract` or `Multiply`, by the formula that every back end follows.
void ComputeQuantized(BinaryFunction function, const Runs& runs) {
  if (function == BinaryFunction::Multiply) {
    const float ratio = quantized::ProductRatio(runs.a.Scale(), runs.b.Scale(), runs.OutputScale());
    return runs.Map<int64_t>([=](int64_t a, int64_t b) {
      return quantized::ScaledSteps(WrappingMultiply(a, b), ratio);
    });
  }
  const float a_ratio = quantized::Ratio(runs.a.Scale(), runs.OutputScale());
  const float b_ratio = quantized::Ratio(
      function == BinaryFunction::Add ? runs.b.Scale() : -runs.b.Scale(), runs.OutputScale());
  runs.Map<int64_t>(
      [=](int64_t a, int64_t b) { return quantized::SumSteps(a, a_ratio, b, b_ratio); });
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

std::string DescribeBinary(const Operator& op) {
  return std::string(EntryFor(kBinaryFunctions, op.As<ops::Binary>().function).name);
}

}  // namespace

double ApplyToReals(BinaryFunction function, double a, double b) {
  const BinaryEntry& entry = EntryFor(kBinaryFunctions, function);
  Require(entry.reals != nullptr, "{} takes plain integers", entry.name);
  return entry.reals(a, b);
}

int64_t ApplyToIntegers(BinaryFunction function, int64_t a, int64_t b, DataType type) {
  const BinaryEntry& entry = EntryFor(kBinaryFunctions, function);
  Require(entry.integers != nullptr, "{} takes no plain integers", entry.name);
  return entry.integers(a, b, type);
}

void ComputeBinary(const Operator& op, const Runs& runs) {
  using enum BinaryFunction;
  const BinaryFunction function = op.As<ops::Binary>().function;
  const BinaryEntry& entry = EntryFor(kBinaryFunctions, function);
  const DataType type = runs.a.reader.Type();
  const bool is_quantized = runs.a.reader.IsQuantized();
  if (runs.AreExact()) {
    runs.Map<int64_t>([&](int64_t a, int64_t b) { return entry.integers(a, b, type); });
  } else if (is_quantized && runs.writer.IsQuantized() &&
             (function == Add || function == Subtract || function == Multiply)) {
    ComputeQuantized(function, runs);
  } else if (is_quantized && function == SquaredDifference) {
    runs.Map<double>([&](double a, double b) { return entry.reals(static_cast<float>(a - b), 0); });
  } else if (function == FloorDivide && type != DataType::Float64) {
    // The quotient is rounded to float32 first, as elsewhere: 1 // 0.1F is 10, and not 9.
    runs.Map<double>(
        [](double a, double b) -> double { return std::floor(static_cast<float>(a / b)); });
  } else {
    Require(entry.reals != nullptr, "{} takes plain integers", entry.name);
    entry.map_reals(runs);
  }
}

const OperatorDefinition& ops::Binary::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "Binary",
                                                  .required_inputs = 2,
                                                  .max_inputs = 2,
                                                  .can_requantize = true,
                                                  .infer = InferBinary,
                                                  .evaluate = EvaluateInRuns<ComputeBinary>,
                                                  .describe = DescribeBinary};
  return kDefinition;
}

}  // namespace tenon

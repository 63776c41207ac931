#include "ops/unary.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "ops/elements.h"
#include "ops/validation.h"
#include "tenon/ops/elementwise.h"

namespace tenon {
namespace {

using ops::Unary;
using ops::UnaryFunction;

double Sigmoid(double x) {
  return 1 / (1 + std::exp(-x));
}

/// NaN stays NaN, and crossed bounds give `highest`.
double Clamped(double x, double lowest, double highest) {
  return std::min(std::max(x, lowest), highest);
}

double GeluTanh(double x) {
  const double inner = std::numbers::sqrt2 * std::numbers::inv_sqrtpi * (x + 0.044715 * x * x * x);
  return x * Sigmoid(2 * inner);
}

double Softplus(double x) {
  return std::max(x, 0.0) + std::log1p(std::exp(-std::fabs(x)));
}

struct UnaryEntry {
  std::string_view name;
  double (*apply)(double x, const Unary& unary);
  bool takes_integers = false;
};

/// In the order of the enumeration.
constexpr auto kUnaryFunctions = std::to_array<UnaryEntry>({
    {"Abs", [](double x, const Unary&) { return std::fabs(x); }, true},
    {"Negate", [](double x, const Unary&) { return -x; }, true},
    {"Exp", [](double x, const Unary&) { return std::exp(x); }},
    {"Log", [](double x, const Unary&) { return std::log(x); }},
    {"Sqrt", [](double x, const Unary&) { return std::sqrt(x); }},
    {"ReciprocalSqrt", [](double x, const Unary&) { return 1 / std::sqrt(x); }},
    {"Reciprocal", [](double x, const Unary&) { return 1 / x; }},
    {"Floor", [](double x, const Unary&) { return std::floor(x); }, true},
    {"Ceil", [](double x, const Unary&) { return std::ceil(x); }, true},
    {"Round", [](double x, const Unary&) { return std::rint(x); }, true},
    {"Sigmoid", [](double x, const Unary&) { return Sigmoid(x); }},
    {"Tanh", [](double x, const Unary&) { return std::tanh(x); }},
    {"Erf", [](double x, const Unary&) { return std::erf(x); }},
    {"LeakyRelu", [](double x, const Unary& op) { return x < 0 ? op.alpha * x : x; }},
    {"Elu", [](double x, const Unary& op) { return x < 0 ? op.alpha * std::expm1(x) : x; }},
    {"HardSigmoid",
     [](double x, const Unary& op) { return Clamped(op.alpha * x + op.beta, 0, 1); }},
    {"HardSwish", [](double x, const Unary&) { return x * Clamped(x / 6 + 0.5, 0, 1); }},
    {"Silu", [](double x, const Unary&) { return x * Sigmoid(x); }},
    {"Gelu", [](double x, const Unary&) { return x * std::erfc(-x / std::numbers::sqrt2) / 2; }},
    {"GeluTanh", [](double x, const Unary&) { return GeluTanh(x); }},
    {"Softplus", [](double x, const Unary&) { return Softplus(x); }},
    {"Sign", [](double x, const Unary&) { return x > 0 ? 1 : (x < 0 ? -1 : x); }, true},
    {"Sin", [](double x, const Unary&) { return std::sin(x); }},
    {"Cos", [](double x, const Unary&) { return std::cos(x); }},
    {"Tan", [](double x, const Unary&) { return std::tan(x); }},
    {"Asin", [](double x, const Unary&) { return std::asin(x); }},
    {"Acos", [](double x, const Unary&) { return std::acos(x); }},
    {"Atan", [](double x, const Unary&) { return std::atan(x); }},
    {"Sinh", [](double x, const Unary&) { return std::sinh(x); }},
    {"Cosh", [](double x, const Unary&) { return std::cosh(x); }},
    {"Asinh", [](double x, const Unary&) { return std::asinh(x); }},
    {"Acosh", [](double x, const Unary&) { return std::acosh(x); }},
    {"Atanh", [](double x, const Unary&) { return std::atanh(x); }},
    {"Log1p", [](double x, const Unary&) { return std::log1p(x); }},
    {"Expm1", [](double x, const Unary&) { return std::expm1(x); }},
});

std::vector<TensorInfo> InferUnary(const Operator& op, const Operands& inputs) {
  const UnaryEntry& entry = EntryFor(kUnaryFunctions, op.As<Unary>().function);
  const TensorInfo& input = inputs[0].Info();
  RequireNumbers(input);
  RequireSupported(entry.takes_integers || !IsExact(input), "{} of {} needs a quantization",
                   entry.name, input.type);
  return {input};
}

void EvaluateUnary(const Operator& op, const Operands& inputs,
                   std::span<const MutableTensorView> outputs) {
  const auto& unary = op.As<Unary>();
  const auto apply = EntryFor(kUnaryFunctions, unary.function).apply;
  const ElementReader reader(inputs[0]);
  const ElementWriter writer(outputs[0]);
  const bool is_exact = IsExact(inputs[0].Info()) && IsExact(outputs[0].Info());
  const int64_t count = inputs[0].GetShape().ElementCount();
  for (int64_t index = 0; index < count; ++index) {
    if (is_exact && unary.function != UnaryFunction::Sign) {
      const int64_t value = reader.Integer(index);
      const bool negate = unary.function == UnaryFunction::Negate ||
                          (unary.function == UnaryFunction::Abs && reader.IsLess(value, 0));
      writer.SetInteger(index, negate ? WrappingSubtract(0, value) : value);
    } else {
      writer.SetReal(index, apply(reader.Real(index), unary));
    }
  }
}

std::string DescribeUnary(const Operator& op) {
  return std::string(EntryFor(kUnaryFunctions, op.As<Unary>().function).name);
}

std::vector<TensorInfo> InferClamp(const Operator& op, const Operands& inputs) {
  const auto& clamp = op.As<ops::Clamp>();
  Require(!std::isnan(clamp.lowest) && !std::isnan(clamp.highest), "a bound is NaN");
  RequireNumbers(inputs[0].Info());
  return {inputs[0].Info()};
}

void EvaluateClamp(const Operator& op, const Operands& inputs,
                   std::span<const MutableTensorView> outputs) {
  const auto& clamp = op.As<ops::Clamp>();
  const ElementReader reader(inputs[0]);
  const ElementWriter writer(outputs[0]);
  const bool keeps_integers = IsInteger(inputs[0].Type()) &&
                              inputs[0].Info().GetEncoding() == outputs[0].Info().GetEncoding();
  const int64_t count = inputs[0].GetShape().ElementCount();
  for (int64_t index = 0; index < count; ++index) {
    const double value = reader.Real(index);
    const double clamped = Clamped(value, clamp.lowest, clamp.highest);
    if (keeps_integers && clamped == value) {
      // A wide integer would not survive the trip through its real value.
      writer.SetInteger(index, reader.Integer(index));
    } else {
      writer.SetReal(index, clamped);
    }
  }
}

}  // namespace

double ApplyToReal(const Unary& unary, double x) {
  return EntryFor(kUnaryFunctions, unary.function).apply(x, unary);
}

const OperatorDefinition& ops::Unary::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "Unary",
                                                  .can_requantize = true,
                                                  .infer = InferUnary,
                                                  .evaluate = EvaluateUnary,
                                                  .describe = DescribeUnary};
  return kDefinition;
}

const OperatorDefinition& ops::Clamp::Definition() {
  static constexpr OperatorDefinition kDefinition{
      .name = "Clamp", .can_requantize = true, .infer = InferClamp, .evaluate = EvaluateClamp};
  return kDefinition;
}

}  // namespace tenon

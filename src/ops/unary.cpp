#include "ops/unary.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "ops/elements.h"
#include "ops/run_kernels.h"
#include "ops/validation.h"
#include "tenon/ops/elementwise.h"

namespace tenon {
namespace {

using ops::Unary;
using ops::UnaryFunction;

double Sigmoid(double x) {
  return 1 / (1 + std::exp(-x));
}

double GeluTanh(double x) {
  const double inner = std::numbers::sqrt2 * std::numbers::inv_sqrtpi * (x + 0.044715 * x * x * x);
  return x * Sigmoid(2 * inner);
}

double Softplus(double x) {
  return std::max(x, 0.0) + std::log1p(std::exp(-std::fabs(x)));
}

struct UnaryEntry {
  template <class Function>
  constexpr UnaryEntry(std::string_view function, Function on_reals, bool also_integers = false)
      : name(function), apply(on_reals), takes_integers(also_integers) {
    map_floats = [](const Unary& unary, const Runs& runs) {
      runs.MapFloats([unary](float x) { return static_cast<float>(Function()(x, unary)); });
    };
  }

  std::string_view name;
  double (*apply)(double x, const Unary& unary);
  bool takes_integers;
  /// With `apply` inlined.
  void (*map_floats)(const Unary& unary, const Runs& runs) = nullptr;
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

std::string DescribeUnary(const Operator& op) {
  return std::string(EntryFor(kUnaryFunctions, op.As<Unary>().function).name);
}

std::vector<TensorInfo> InferClamp(const Operator& op, const Operands& inputs) {
  const auto& clamp = op.As<ops::Clamp>();
  Require(!std::isnan(clamp.lowest) && !std::isnan(clamp.highest), "a bound is NaN");
  RequireNumbers(inputs[0].Info());
  return {inputs[0].Info()};
}

}  // namespace

double ApplyToReal(const Unary& unary, double x) {
  return EntryFor(kUnaryFunctions, unary.function).apply(x, unary);
}

void ComputeUnary(const Operator& op, const Runs& runs) {
  const auto& unary = op.As<Unary>();
  const UnaryEntry& entry = EntryFor(kUnaryFunctions, unary.function);
  if (runs.SuitFloatsTo(DataType::Float32)) {
    return entry.map_floats(unary, runs);
  }
  if (!runs.AreExact() || unary.function == UnaryFunction::Sign) {
    return runs.Map<double>([&](double x) { return entry.apply(x, unary); });
  }
  // Of the other functions that take plain integers, only these two change any.
  const bool negates = unary.function == UnaryFunction::Negate;
  const bool rectifies =
      unary.function == UnaryFunction::Abs && runs.a.reader.Type() != DataType::UInt64;
  runs.Map<int64_t>(
      [=](int64_t x) { return negates || (rectifies && x < 0) ? WrappingSubtract(0, x) : x; });
}

void ComputeClamp(const Operator& op, const Runs& runs) {
  const ops::Clamp bounds = op.As<ops::Clamp>();
  if (runs.SuitFloatsTo(DataType::Float32)) {
    return runs.MapFloats(
        [=](float x) { return std::min(std::max(x, bounds.lowest), bounds.highest); });
  }
  const auto clamp = [=](double x) { return Clamped(x, bounds.lowest, bounds.highest); };
  const ElementEncoding& encoding = runs.a.reader;
  if (!IsInteger(encoding.Type()) || encoding != runs.writer) {
    return runs.Map<double>(clamp);
  }
  // A large integer would not survive the trip through its real value, so those within bounds stay.
  const RunBuffer<double> reals = runs.a.Read<double>();
  const RunBuffer<int64_t> given = runs.a.Read<int64_t>();
  runs.Map<double>(clamp);
  RunBuffer<int64_t> results = Runs::Input{runs.a.reader, runs.output, runs.run}.Read<int64_t>();
  for (int64_t index = 0; index < runs.run.count; ++index) {
    results[index] = clamp(reals[index]) == reals[index] ? given[index] : results[index];
  }
  runs.writer.Write(results.data(), runs.output, runs.run);
}

const OperatorDefinition& ops::Unary::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "Unary",
                                                  .can_requantize = true,
                                                  .infer = InferUnary,
                                                  .evaluate = EvaluateInRuns<ComputeUnary>,
                                                  .describe = DescribeUnary};
  return kDefinition;
}

const OperatorDefinition& ops::Clamp::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "Clamp",
                                                  .can_requantize = true,
                                                  .infer = InferClamp,
                                                  .evaluate = EvaluateInRuns<ComputeClamp>};
  return kDefinition;
}

}  // namespace tenon

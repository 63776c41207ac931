#include <numbers>

#include "base/fork.h"
#include "passes/match.h"
#include "passes/rewrites.h"

namespace tenon {
namespace {

using match::Expression;
using ops::BinaryFunction;
using ops::UnaryFunction;

struct Spelling {
  Expression expression;
  ops::Unary activation;
};

Expression Times(const Expression& a, const Expression& b) {
  return match::Binary(BinaryFunction::Multiply, a, b);
}

Expression SixthOf(const Expression& a) {
  return match::Either(match::Binary(BinaryFunction::Divide, a, match::Number(6)),
                       Times(a, match::Number(1.0 / 6)));
}

Expression Plus(const Expression& a, const Expression& b) {
  return match::Binary(BinaryFunction::Add, a, b);
}

/// x * gate / 2, with the factors in any grouping.
Expression HalfOfProduct(const Expression& x, const Expression& gate) {
  const auto half_of = [](const Expression& a) {
    return match::Either(Times(a, match::Number(0.5)),
                         match::Binary(BinaryFunction::Divide, a, match::Number(2)));
  };
  return match::Either(half_of(Times(x, gate)),
                       match::Either(Times(half_of(x), gate), Times(x, half_of(gate))));
}

Expression ErfGate(const Expression& x) {
  const Expression scaled =
      match::Either(match::Binary(BinaryFunction::Divide, x, match::Number(std::numbers::sqrt2)),
                    Times(x, match::Number(1 / std::numbers::sqrt2)));
  return Plus(match::Unary({UnaryFunction::Erf}, scaled), match::Number(1));
}

Expression TanhGate(const Expression& x) {
  // Taken in float32, the root is one step lower.
  const Expression root = match::Either(
      match::Number(std::numbers::sqrt2 * std::numbers::inv_sqrtpi), match::Number(0.7978845F));
  const Expression factor = match::Number(0.044715);
  const Expression cube = match::Either(match::Binary(BinaryFunction::Power, x, match::Number(3)),
                                        Times(Times(x, x), x));
  const Expression square_term = Times(Times(x, factor), x);
  const Expression cube_term = match::Either(Times(cube, factor), Times(square_term, x));
  const Expression inner = match::Either(
      Times(Plus(x, cube_term), root), Times(Times(x, root), Plus(square_term, match::Number(1))));
  return Plus(match::Unary({UnaryFunction::Tanh}, inner), match::Number(1));
}

std::vector<Spelling> ListSpellings() {
  constexpr ops::Unary kHardSigmoid{UnaryFunction::HardSigmoid, 1.0F / 6, 0.5F};
  constexpr ops::Unary kHardSwish{UnaryFunction::HardSwish};
  const Expression x = match::Variable();
  const Expression ramp =
      match::Clamp(0, 6, match::Binary(BinaryFunction::Add, x, match::Number(3)));
  return {
      {Times(x, match::Unary({UnaryFunction::Sigmoid}, x)), {UnaryFunction::Silu}},
      {SixthOf(ramp), kHardSigmoid},
      {Times(x, match::Unary(kHardSigmoid, x)), kHardSwish},
      {SixthOf(Times(x, ramp)), kHardSwish},
      {Times(SixthOf(x), ramp), kHardSwish},
      {HalfOfProduct(x, ErfGate(x)), {UnaryFunction::Gelu}},
      {HalfOfProduct(x, TanhGate(x)), {UnaryFunction::GeluTanh}},
  };
}

}  // namespace

void RecognizeActivation(Graph& graph, const Layer& layer) {
  // Quantized layers round what they pass on, and a float32 slope is too coarse for float64.
  const DataType type = layer.Output()->Info().type;
  if (!layer.Op().Is<ops::Binary>() || !IsFloat(type) || type == DataType::Float64) {
    return;
  }
  const ForkDelay no_fork;
  static const std::vector<Spelling> kSpellings = ListSpellings();
  for (const Spelling& spelling : kSpellings) {
    if (const auto found = match::Find(spelling.expression, layer.Output())) {
      graph.BeginRewrite(found->layers);
      graph.ReplaceUses(layer.Output(), graph.Add(spelling.activation, {found->variable}));
      return;
    }
  }
}

}  // namespace tenon

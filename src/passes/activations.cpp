#include <algorithm>
#include <numbers>

#include "passes/match.h"
#include "passes/rewrites.h"

namespace tenon {
namespace {

using match::Expression;
using ops::UnaryFunction;

struct Spelling {
  Expression expression;
  ops::Unary activation;
};

/// Models divide by the number, or multiply by its reciprocal.
Expression Over(const Expression& a, double number) {
  return Either(a / number, a * (1 / number));
}

/// x * gate / 2, with the factors in any grouping.
Expression HalfOfProduct(const Expression& x, const Expression& gate) {
  return Either(Over(x * gate, 2), Either(Over(x, 2) * gate, x * Over(gate, 2)));
}

Expression TanhGate(const Expression& x) {
  // Taken in float32, the root is one step lower.
  const Expression root = match::Either(std::numbers::sqrt2 * std::numbers::inv_sqrtpi, 0.7978845F);
  const Expression factor = 0.044715;
  const Expression cube = Either(Binary(Power, x, 3), x * x * x);
  const Expression square_term = x * factor * x;
  const Expression cube_term = Either(cube * factor, square_term * x);
  const Expression inner = Either((x + cube_term) * root, x * root * (square_term + 1));
  return Unary({UnaryFunction::Tanh}, inner) + 1;
}

std::vector<Spelling> ListSpellings() {
  constexpr ops::Unary kHardSigmoid{UnaryFunction::HardSigmoid, 1.0F / 6, 0.5F};
  constexpr ops::Unary kHardSwish{UnaryFunction::HardSwish};
  const Expression x = match::Variable();
  const Expression ramp = Clamp(0, 6, x + 3);
  const Expression erf_gate = Unary({UnaryFunction::Erf}, Over(x, std::numbers::sqrt2)) + 1;
  return {
      {x * Unary({UnaryFunction::Sigmoid}, x), {UnaryFunction::Silu}},
      {Over(ramp, 6), kHardSigmoid},
      {x * Unary(kHardSigmoid, x), kHardSwish},
      {Over(x * ramp, 6), kHardSwish},
      {Over(x, 6) * ramp, kHardSwish},
      {HalfOfProduct(x, erf_gate), {UnaryFunction::Gelu}},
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
  const auto has_one_use = [](const Layer* step) {
    return step->Output()->SoleConsumer() != nullptr;
  };
  for (const Spelling& spelling : match::Spelled<ListSpellings>()) {
    const auto found = Find(spelling.expression, layer.Output());
    if (found && std::all_of(found->layers.begin() + 1, found->layers.end(), has_one_use)) {
      graph.BeginRewrite(found->layers);
      graph.ReplaceUses(layer.Output(), graph.Add(spelling.activation, {found->variable}));
      return;
    }
  }
}

}  // namespace tenon

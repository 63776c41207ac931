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
  };
}

}  // namespace

void RecognizeActivation(Graph& graph, const Layer& layer) {
  // Quantized layers round what they pass on, and a float32 slope is too coarse for float64.
  const DataType type = layer.Output()->Info().type;
  if (!layer.Op().Is<ops::Binary>() || !IsFloat(type) || type == DataType::Float64) {
    return;
  }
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

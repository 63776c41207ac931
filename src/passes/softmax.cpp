#include "passes/match.h"
#include "passes/rewrites.h"

namespace tenon {
namespace {

match::Expression SpellSoftmax() {
  const match::Expression x = match::Variable();
  const match::Expression shifted = x - Reduce(ops::ReduceFunction::Maximum, x);
  const match::Expression powers = Unary({ops::UnaryFunction::Exp}, shifted);
  const match::Expression sum = Reduce(ops::ReduceFunction::Sum, powers);
  return Either(powers / sum, shifted - Unary({ops::UnaryFunction::Log}, sum));
}

}  // namespace

void RecognizeSoftmax(Graph& graph, const Layer& layer) {
  const auto* last = layer.Op().If<ops::Binary>();
  if (last == nullptr || !IsFloat(layer.Output()->Info().type)) {
    return;
  }
  if (const auto found = Find(match::Spelled<SpellSoftmax>(), layer.Output())) {
    const ops::Softmax softmax{.axis = *found->axis, .logarithm = last->function == Subtract};
    graph.BeginRewrite(found->layers);
    graph.ReplaceUses(layer.Output(), graph.Add(softmax, {found->variable}));
  }
}

}  // namespace tenon

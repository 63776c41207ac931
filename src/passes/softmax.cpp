#include "passes/match.h"
#include "passes/rewrites.h"
#include "tenon/ops/reduction.h"

namespace tenon {
namespace {

using match::OnlyAxis;
using match::Step;
using ops::BinaryFunction;
using ops::ReduceFunction;
using ops::UnaryFunction;

}  // namespace

void RecognizeSoftmax(Graph& graph, const Layer& layer) {
  const Value* y = layer.Output();
  const bool is_logarithm = Step<ops::Binary>(y, BinaryFunction::Subtract) != nullptr;
  if (!IsFloat(y->Info().type) ||
      (!is_logarithm && Step<ops::Binary>(y, BinaryFunction::Divide) == nullptr)) {
    return;
  }
  // With d = x - max(x), it is exp(d) / sum(exp(d)) or d - log(sum(exp(d))).
  std::vector<const Layer*> layers = {&layer};
  const Value* value = layer.Input(1);
  const auto step_back = [&](const Layer* producer, int slot = 0) {
    if (producer != nullptr) {
      layers.push_back(producer);
      value = producer->Input(slot);
    }
    return producer;
  };
  if (is_logarithm && step_back(Step<ops::Unary>(value, UnaryFunction::Log)) == nullptr) {
    return;
  }
  const Layer* sum = step_back(Step<ops::Reduce>(value, ReduceFunction::Sum));
  const Layer* power = step_back(Step<ops::Unary>(value, UnaryFunction::Exp));
  const Layer* shift = step_back(Step<ops::Binary>(value, BinaryFunction::Subtract), 1);
  const Layer* largest = step_back(Step<ops::Reduce>(value, ReduceFunction::Maximum));
  if (sum == nullptr || power == nullptr || shift == nullptr || largest == nullptr ||
      shift->Input(0) != value || layer.Input(0) != (is_logarithm ? shift : power)->Output()) {
    return;
  }
  if (const std::optional<int> axis = OnlyAxis(*sum); axis && axis == OnlyAxis(*largest)) {
    graph.BeginRewrite(layers);
    graph.ReplaceUses(y,
                      graph.Add(ops::Softmax{.axis = *axis, .logarithm = is_logarithm}, {value}));
  }
}

}  // namespace tenon

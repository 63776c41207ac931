#include "passes/match.h"
#include "passes/rewrites.h"
#include "tenon/ops/reduction.h"

namespace tenon {
namespace {

using ops::BinaryFunction;
using ops::ReduceFunction;
using ops::UnaryFunction;

/// The layer that computes `value` with `function` and in its input's encoding, or null.
template <class Descriptor, class Function>
const Layer* Step(const Value* value, Function function) {
  const Layer* layer = match::Producer<Descriptor>(value);
  const bool matches = layer != nullptr && layer->Op().As<Descriptor>().function == function &&
                       match::KeepsEncoding(*layer);
  return matches ? layer : nullptr;
}

/// The axis of a reduction that keeps its one, constant axis.
std::optional<int> OnlyAxis(const Layer& reduce) {
  const Value* axes = reduce.Inputs().size() > 1 ? reduce.Input(1) : nullptr;
  if (!reduce.Op().As<ops::Reduce>().keep_axes || axes == nullptr ||
      axes->GetConstant() == nullptr || axes->Info() != TensorInfo{DataType::Int64, {1}}) {
    return std::nullopt;
  }
  const int64_t axis = axes->GetConstant()->Load().As<int64_t>()[0];
  return axis >= -Shape::kMaxRank && axis < Shape::kMaxRank ? std::optional<int>(axis)
                                                            : std::nullopt;
}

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

#include "lowering/lowering.h"

#include <utility>

#include "base/check.h"
#include "graph/evaluation.h"
#include "graph/graph.h"
#include "tenon/ops/conversion.h"

namespace tenon {
namespace {

const Layer& NewLayer(Graph& graph, const Operator& op, Values inputs,
                      const std::optional<Encoding>& output) {
  // One operator of a format's may become any number of layers.
  constexpr int kMaxLayers = 3 * kMaxOperators;
  RequireSupported(graph.LayerCount() < kMaxLayers, "it translates to more than {} layers",
                   kMaxLayers);
  return graph.AddLayer(op, std::move(inputs), output);
}

}  // namespace

Term Lowering::Add(const Operator& op, Values inputs, const std::optional<Encoding>& output) {
  return {*this, NewLayer(graph_, op, std::move(inputs), output).Output()};
}

Terms Lowering::AddLayer(const Operator& op, Values inputs, const std::optional<Encoding>& output) {
  return Of(NewLayer(graph_, op, std::move(inputs), output).Outputs());
}

Term Lowering::AddConstant(Constant constant) {
  return {*this, graph_.AddConstant(std::move(constant))};
}

Term Lowering::Integers(const std::vector<int64_t>& values) {
  return {*this, graph_.AddIntegers(values)};
}

Term Lowering::Floats(const std::vector<float>& values) {
  return {*this, graph_.AddConstant(Tensor(TensorView(values.data(), {std::ssize(values)})))};
}

Term Lowering::Scalar(double value, DataType type) {
  const std::optional<Tensor> number[] = {Tensor(TensorView(&value, Shape()))};
  return {*this, graph_.AddConstant(Evaluate(ops::Cast{type}, number).front())};
}

Terms Lowering::Of(std::span<const Value* const> values) {
  Terms terms;
  for (const Value* value : values) {
    terms.emplace_back(*this, value);
  }
  return terms;
}

}  // namespace tenon

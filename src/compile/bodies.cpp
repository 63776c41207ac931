#include "compile/bodies.h"

#include <algorithm>
#include <unordered_set>

#include "compile/stage.h"
#include "tenon/error.h"

namespace tenon {
namespace {

/// Adds each layer that reads a new constant again, which checks and folds it.
void Propagate(Graph& graph, std::unordered_set<const Value*> constants) {
  const auto is_new = [&](const Value* value) { return constants.contains(value); };
  for (const Layer* layer : graph.Layers()) {
    if (graph.IsRemoved(*layer) || IsBoundary(*layer) ||
        std::ranges::none_of(layer->Inputs(), is_new)) {
      continue;
    }
    graph.BeginRewrite({layer});
    const Layer& again = graph.AddLayer(
        layer->Op(), {layer->Inputs().begin(), layer->Inputs().end()}, layer->OutputEncoding());
    for (int slot = 0; slot < std::ssize(layer->Outputs()); ++slot) {
      graph.NameValue(again.Output(slot), layer->Output(slot)->Name());
      graph.ReplaceUses(layer->Output(slot), again.Output(slot));
      if (again.Output(slot)->GetConstant() != nullptr) {
        constants.insert(again.Output(slot));
      }
    }
  }
}

}  // namespace

Graph WithConstantArguments(const Graph& body, std::span<const Value* const> arguments) {
  Graph graph(body);
  graph.Tidy();
  std::unordered_set<const Value*> constants;
  for (int index = 0; index < std::ssize(arguments); ++index) {
    const Value* argument = arguments[index];
    const Value* parameter = graph.InputLayer(index).Output();
    if (argument != nullptr && argument->GetConstant() != nullptr &&
        argument->Info() == parameter->Info()) {
      const Value* constant = graph.AddConstant(*argument->GetConstant());
      graph.ReplaceUses(parameter, constant);
      constants.insert(constant);
    }
  }
  try {
    Propagate(graph, std::move(constants));
  } catch (const Error& error) {
    if (error.Code() != ErrorCode::InvalidArgument && error.Code() != ErrorCode::Unsupported) {
      throw;
    }
    // A body that is invalid for these values is an error only in a run that reaches it.
    return body;
  }
  return graph;
}

}  // namespace tenon

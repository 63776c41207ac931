#include "graph/run_count.h"

#include <algorithm>

#include "graph/control.h"
#include "tenon/ops/elementwise.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/random.h"
#include "tenon/ops/reshaping.h"

namespace tenon {
namespace {

constexpr const char* kStateName = "run count";

bool NeedsPosition(const Graph* graph);

bool LayerNeedsPosition(const Layer* layer) {
  if (const auto* random = layer->Op().If<ops::Random>()) {
    return random->seed && layer->Input(1) == nullptr;
  }
  return std::ranges::any_of(BodiesOf(layer->Op()), NeedsPosition);
}

bool NeedsPosition(const Graph* graph) {
  return graph != nullptr && graph->MayHave<ops::Random, ops::If, ops::Loop>() &&
         std::ranges::any_of(graph->Layers(), LayerNeedsPosition);
}

void GivePositions(Graph& graph, const Value* position);

/// The body with one more input, the position of its branch or loop.
Network TakingPosition(const Network& network, const Value* outer, bool is_loop) {
  Graph body = GraphOf(network);
  body.BeginSource(kStateName, "Random");
  const Value* position = body.AddInput({kStateName, outer->Info()});
  if (is_loop) {
    const Value* iteration =
        body.Add(ops::Reshape{}, {body.InputLayer(0).Output(), body.AddIntegers({1})});
    position = body.Add(ops::Concat{}, {position, iteration});
  }
  GivePositions(body, position);
  return NetworkOf(std::move(body));
}

const Layer& AddWithPosition(Graph& graph, const Layer& layer, const Value* position) {
  if (layer.Op().Is<ops::Random>()) {
    return graph.AddLayer(layer.Op(), {layer.Input(0), position});
  }
  std::vector<const Value*> inputs(layer.Inputs().begin(), layer.Inputs().end());
  inputs.push_back(position);
  if (const auto* loop = layer.Op().If<ops::Loop>()) {
    return graph.AddLayer(ops::Loop{TakingPosition(loop->body, position, true), loop->carried},
                          inputs);
  }
  // Each arm has its own arguments, which follow the condition.
  const auto& branch = layer.Op().As<ops::If>();
  inputs.insert(inputs.begin() + 1 + std::ssize(branch.then_branch.Inputs()), position);
  return graph.AddLayer(ops::If{TakingPosition(branch.then_branch, position, false),
                                TakingPosition(branch.else_branch, position, false)},
                        inputs);
}

void GivePositions(Graph& graph, const Value* position) {
  for (const Layer* layer : graph.Layers()) {
    if (LayerNeedsPosition(layer)) {
      graph.BeginRewrite({layer});
      const Layer& replacement = AddWithPosition(graph, *layer, position);
      for (int slot = 0; slot < std::ssize(layer->Outputs()); ++slot) {
        graph.ReplaceUses(layer->Output(slot), replacement.Output(slot));
      }
    }
  }
  graph.Tidy();
}

Graph CountingRuns(Graph graph) {
  if (NeedsPosition(&graph)) {
    const TensorInfo info{DataType::Int64, {1}};
    graph.BeginSource(kStateName, "Random");
    const Value* count = graph.AddState(
        {.name = kStateName, .info = info, .role = PortRole::RunCount}, Constant(Tensor(info)));
    graph.UpdateState(kStateName, graph.Add(ops::Binary{ops::BinaryFunction::Add},
                                            {count, graph.AddIntegers({1})}));
    GivePositions(graph, count);
  }
  return graph;
}

}  // namespace

Network WithRunCount(Network network) {
  Graph main = CountingRuns(TakeGraph(std::move(network)));
  for (EntryPoint& entry : main.EditAnnotations().entry_points) {
    if (NeedsPosition(entry.graph.get())) {
      entry.graph = std::make_shared<const Graph>(CountingRuns(*entry.graph));
    }
  }
  return NetworkOf(std::move(main));
}

}  // namespace tenon

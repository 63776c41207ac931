#include "compile/stage.h"

#include <algorithm>

#include "graph/control.h"
#include "graph/evaluation.h"

namespace tenon {

int Task::TensorOf(const Value* value) const {
  const auto values = step->Inputs();
  const auto found = std::ranges::find(values, value);
  return found != values.end() ? inputs[found - values.begin()] : kNone;
}

std::vector<Timing> AssignStages(const Graph& graph) {
  std::vector<Timing> timings(graph.LayerCount());
  for (const Layer* layer : graph.Layers()) {
    Timing& timing = timings[layer->Id()];
    timing.depends_on_data =
        layer->Op().Is<ops::Input>() || IsControl(*layer) || layer->Op().GetDefinition().is_random;
    for (int slot = 0; slot < std::ssize(layer->Inputs()); ++slot) {
      const Layer* producer = layer->Input(slot) ? layer->Input(slot)->Producer() : nullptr;
      if (producer == nullptr) {
        continue;
      }
      const Timing& source = timings[producer->Id()];
      const bool decides_shape = source.depends_on_data && IsShapeOperand(layer->Op(), slot) &&
                                 !producer->Op().Is<ops::Input>();
      const bool must_run_first = decides_shape || IsControl(*producer);
      timing.stage = std::max(timing.stage, source.stage + (must_run_first ? 1 : 0));
      if (source.depends_on_data && layer->Op().GetDefinition().reads_data) {
        timing.depends_on_data = true;
      }
    }
  }
  return timings;
}

void MarkShapeArithmetic(Stage& stage, std::span<const Value* const> conditions) {
  const Graph& graph = stage.graph;
  stage.is_shape_arithmetic.resize(graph.LayerCount());
  stage.is_needed_by_plan.resize(graph.ValueCount());
  for (const Value* condition : conditions) {
    stage.is_needed_by_plan[condition->Id()] = true;
  }
  const auto is_needed = [&](const Value* value) -> bool {
    return stage.is_needed_by_plan[value->Id()];
  };
  std::vector<const Layer*> layers = graph.Layers();
  std::ranges::reverse(layers);
  for (const Layer* layer : layers) {
    const bool evaluated = !IsBoundary(*layer) && std::ranges::any_of(layer->Outputs(), is_needed);
    const bool reads_inputs = evaluated && layer->Op().GetDefinition().reads_data;
    stage.is_shape_arithmetic[layer->Id()] = evaluated;
    for (int slot = 0; slot < std::ssize(layer->Inputs()); ++slot) {
      if (layer->Input(slot) != nullptr && (reads_inputs || IsShapeOperand(layer->Op(), slot))) {
        stage.is_needed_by_plan[layer->Input(slot)->Id()] = true;
      }
    }
  }
  for (int input = 0; input < std::ssize(stage.input_variables); ++input) {
    if (is_needed(graph.InputLayer(input).Output())) {
      stage.keyed_inputs.push_back(input);
    }
  }
}

}  // namespace tenon

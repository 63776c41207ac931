#include "runtime/stages.h"

#include <algorithm>
#include <unordered_map>

#include "graph/evaluation.h"

namespace tenon {
namespace {

/// By layer id, the earliest stage in which each layer can be planned.
std::vector<int> AssignStages(const Graph& graph) {
  std::vector<int> stages(graph.LayerCount());
  std::vector<bool> depends_on_data(graph.LayerCount());
  for (const Layer* layer : graph.Layers()) {
    const int id = layer->Id();
    depends_on_data[id] = layer->Op().Is<ops::Input>();
    for (int slot = 0; slot < std::ssize(layer->Inputs()); ++slot) {
      const Layer* producer = layer->Input(slot) ? layer->Input(slot)->Producer() : nullptr;
      if (producer == nullptr) {
        continue;
      }
      const bool is_data = depends_on_data[producer->Id()];
      const bool must_run_first =
          is_data && IsShapeOperand(layer->Op(), slot) && !producer->Op().Is<ops::Input>();
      stages[id] = std::max(stages[id], stages[producer->Id()] + (must_run_first ? 1 : 0));
      if (is_data && layer->Op().GetDefinition().reads_data) {
        depends_on_data[id] = true;
      }
    }
  }
  return stages;
}

/// Follows each shape operand back to constants, shapes and the stage's inputs.
void MarkShapeArithmetic(Stage& stage) {
  const Graph& graph = stage.graph;
  stage.is_shape_arithmetic.resize(graph.LayerCount());
  stage.is_needed_by_plan.resize(graph.ValueCount());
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
  for (int input = 0; input < std::ssize(stage.input_wires); ++input) {
    if (is_needed(graph.InputLayer(input).Output())) {
      stage.keyed_inputs.push_back(input);
    }
  }
}

class Splitter {
 public:
  explicit Splitter(const Graph& graph)
      : graph_(graph), stage_of_(AssignStages(graph)), wire_of_(graph.ValueCount(), -1) {
    result_.stages.resize(*std::ranges::max_element(stage_of_) + 1);
    copies_.resize(result_.stages.size());
    for (int input = 0; input < std::ssize(graph.InputPorts()); ++input) {
      wire_of_[graph.InputLayer(input).Output()->Id()] = input;
    }
    result_.wire_count = static_cast<int>(graph.InputPorts().size() + graph.OutputPorts().size());
  }

  StagedGraph Split() && {
    for (const Layer* layer : graph_.Layers()) {
      if (!IsBoundary(*layer)) {
        Copy(*layer);
      }
    }
    for (int output = 0; output < std::ssize(graph_.OutputPorts()); ++output) {
      const Layer& layer = graph_.OutputLayer(output);
      const int wire = static_cast<int>(graph_.InputPorts().size()) + output;
      Send(layer.Input(0), stage_of_[layer.Id()], wire, layer.Name());
    }
    // After the network's outputs, which so get the first claim to be written in place.
    for (const Value* value : passed_on_) {
      Send(value, stage_of_[value->Producer()->Id()], wire_of_[value->Id()], value->Name());
    }
    std::ranges::for_each(result_.stages, MarkShapeArithmetic);
    return std::move(result_);
  }

 private:
  void Copy(const Layer& layer) {
    const int stage = stage_of_[layer.Id()];
    std::vector<const Value*> inputs;
    for (const Value* input : layer.Inputs()) {
      inputs.push_back(input != nullptr ? Receive(input, stage) : nullptr);
    }
    const Layer& copy = result_.stages[stage].graph.CopyLayer(layer, std::move(inputs));
    for (int slot = 0; slot < std::ssize(layer.Outputs()); ++slot) {
      copies_[stage][layer.Output(slot)] = copy.Output(slot);
    }
  }

  /// `value` as `stage` sees it.
  const Value* Receive(const Value* value, int stage) {
    if (const auto found = copies_[stage].find(value); found != copies_[stage].end()) {
      return found->second;
    }
    Stage& receiver = result_.stages[stage];
    if (const Constant* constant = value->GetConstant()) {
      return copies_[stage][value] = receiver.graph.AddConstant(*constant);
    }
    int& wire = wire_of_[value->Id()];
    if (wire < 0) {
      wire = result_.wire_count++;
      passed_on_.push_back(value);
    }
    receiver.input_wires.push_back(wire);
    return copies_[stage][value] = receiver.graph.AddInput({value->Name(), value->Info()});
  }

  void Send(const Value* value, int stage, int wire, const std::string& name) {
    result_.stages[stage].graph.AddOutput(name, Receive(value, stage));
    result_.stages[stage].output_wires.push_back(wire);
  }

  const Graph& graph_;
  std::vector<int> stage_of_;
  std::vector<int> wire_of_;
  std::vector<std::unordered_map<const Value*, const Value*>> copies_;
  std::vector<const Value*> passed_on_;
  StagedGraph result_;
};

}  // namespace

StagedGraph SplitIntoStages(const Graph& graph) {
  return Splitter(graph).Split();
}

}  // namespace tenon

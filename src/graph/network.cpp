// The public builder over `Graph`. `Network::Load` is with the readers, in formats/load.cpp.
#include "tenon/network.h"

#include <algorithm>
#include <set>

#include "base/check.h"
#include "graph/control.h"
#include "graph/graph.h"

namespace tenon {
namespace {

const Value* Resolve(const Graph& graph, TensorId tensor) {
  Require(tensor.index >= 0 && tensor.index < graph.ValueCount(),
          "tensor {} is not one of this network's", tensor.index);
  return graph.ValueById(tensor.index);
}

void RequireNewName(const std::vector<Port>& ports, const std::string& name, const char* side) {
  Require(!name.empty(), "an {} needs a name", side);
  Require(std::ranges::find(ports, name, &Port::name) == ports.end(),
          "the network has an {} named '{}' already", side, name);
}

Graph& Editable(std::unique_ptr<Graph>& graph) {
  if (graph == nullptr) {
    graph = std::make_unique<Graph>();
  }
  return *graph;
}

void AppendLayers(const Graph& graph, std::set<Guid>& seen, std::vector<SourceLayer>& layers) {
  for (const Layer* layer : graph.Layers()) {
    for (const SourceLayer& source : layer->Sources()) {
      if (seen.insert(source.guid).second) {
        layers.push_back(source);
      }
    }
    for (const Graph* body : BodiesOf(layer->Op())) {
      AppendLayers(*body, seen, layers);
    }
  }
}

}  // namespace

// A network without a graph is an empty one, so that one which was moved from stays usable.
const Graph& GraphOf(const Network& network) {
  static const Graph kEmpty;
  return network.graph_ != nullptr ? *network.graph_ : kEmpty;
}

Graph TakeGraph(Network network) {
  return std::move(Editable(network.graph_));
}

Network NetworkOf(Graph graph) {
  Network network;
  network.graph_ = std::make_unique<Graph>(std::move(graph));
  return network;
}

std::vector<const Graph*> EntryGraphs(const Graph& main) {
  std::vector<const Graph*> graphs = {&main};
  for (const EntryPoint& entry : main.GetAnnotations().entry_points) {
    if (entry.graph != nullptr && std::ranges::count(graphs, entry.graph.get()) == 0) {
      graphs.push_back(entry.graph.get());
    }
  }
  return graphs;
}

std::vector<State> SharedStates(const Graph& main) {
  std::vector<State> states;
  std::map<std::string_view, size_t> indices;
  for (const Graph* graph : EntryGraphs(main)) {
    for (const State& state : graph->States()) {
      const auto [index, is_new] = indices.emplace(state.port.name, states.size());
      if (is_new) {
        states.push_back(state);
      }
      const TensorInfo& info = states[index->second].port.info;
      Require(info == state.port.info, "state '{}' is {} in one signature, and {} in another",
              state.port.name, info, state.port.info);
    }
  }
  return states;
}

Network::Network() = default;
Network::Network(const Network& other) : graph_(std::make_unique<Graph>(GraphOf(other))) {}
Network::Network(Network&& other) noexcept = default;
Network& Network::operator=(Network&& other) noexcept = default;
Network::~Network() = default;

Network& Network::operator=(const Network& other) {
  return *this = Network(other);
}

TensorId Network::AddInput(const std::string& name, const TensorInfo& info) {
  RequireNewName(GraphOf(*this).InputPorts(), name, "input");
  return {Editable(graph_).AddInput({name, info})->Id()};
}

TensorId Network::AddConstant(const TensorView& values, std::shared_ptr<const void> owner) {
  Tensor tensor = owner != nullptr ? Tensor(values, std::move(owner)) : Tensor(values);
  return {Editable(graph_).AddConstant(std::move(tensor))->Id()};
}

std::vector<TensorId> Network::AddLayer(const Operator& op, const std::vector<TensorId>& inputs,
                                        const LayerOptions& options) {
  Graph& graph = Editable(graph_);
  const std::string name =
      !options.name.empty() ? options.name : Format("{}_{}", op.Describe(), graph.LayerCount());
  const auto add = [&]() -> const Layer& {
    std::vector<const Value*> values;
    values.reserve(inputs.size());
    for (const TensorId input : inputs) {
      values.push_back(input.index == TensorId{}.index ? nullptr : Resolve(graph, input));
    }
    graph.BeginSource(name, op.Describe());
    return graph.AddLayer(op, std::move(values), options.output);
  };
  const Layer& layer =
      WithContext(add, [&] { return Format("layer '{}' ({})", name, op.Describe()); });
  graph.NameValue(layer.Output(), name);
  std::vector<TensorId> outputs;
  for (const Value* output : layer.Outputs()) {
    outputs.push_back({output->Id()});
  }
  return outputs;
}

TensorId Network::Add(const Operator& op, const std::vector<TensorId>& inputs,
                      const LayerOptions& options) {
  return AddLayer(op, inputs, options).front();
}

void Network::AddOutput(const std::string& name, TensorId tensor) {
  Graph& graph = Editable(graph_);
  RequireNewName(graph.OutputPorts(), name, "output");
  graph.AddOutput(name, Resolve(graph, tensor));
}

TensorId Network::AddState(const std::string& name, const TensorView& initial,
                           const std::optional<Shape>& shape) {
  Require(!name.empty(), "a state needs a name");
  TensorInfo info = initial.Info();
  info.shape = shape.value_or(info.shape);
  return {Editable(graph_).AddState({name, info}, Constant(Tensor(initial)))->Id()};
}

void Network::UpdateState(std::string_view name, TensorId next) {
  Graph& graph = Editable(graph_);
  graph.UpdateState(name, Resolve(graph, next));
}

void Network::AddSignature(const std::string& name, const Network& network) {
  Require(!name.empty(), "a signature needs a name");
  EntryPoint entry{{name}, std::make_shared<Graph>(GraphOf(network))};
  Require(entry.graph->GetAnnotations().entry_points.empty(),
          "the network for signature '{}' has signatures of its own", name);
  for (const Port& port : network.Inputs()) {
    entry.signature.inputs.emplace(port.name, entry.signature.inputs.size());
  }
  for (const Port& port : network.Outputs()) {
    entry.signature.outputs.emplace(port.name, entry.signature.outputs.size());
  }
  std::vector<EntryPoint>& entries = Editable(graph_).EditAnnotations().entry_points;
  for (const EntryPoint& other : entries) {
    Require(other.signature.name != name, "the network has a signature named '{}' already", name);
  }
  entries.push_back(std::move(entry));
}

TensorId Network::FindTensor(std::string_view name) const {
  const Value* value = GraphOf(*this).FindValue(name);
  Require(value != nullptr, "the network has no tensor named '{}'", name);
  return {value->Id()};
}

std::vector<std::string> Network::TensorNames() const {
  const Graph& graph = GraphOf(*this);
  std::vector<std::string> names;
  for (const Layer* layer : graph.Layers()) {
    for (const Value* output : layer->Outputs()) {
      const bool computed = !layer->Op().Is<ops::Input>() && output->GetConstant() == nullptr;
      if (computed && graph.FindValue(output->Name()) == output) {
        names.push_back(output->Name());
      }
    }
  }
  return names;
}

TensorInfo Network::GetInfo(TensorId tensor) const {
  return Resolve(GraphOf(*this), tensor)->Info();
}

std::vector<SourceLayer> Network::SourcesOf(TensorId tensor) const {
  const Layer* producer = Resolve(GraphOf(*this), tensor)->Producer();
  if (producer == nullptr) {
    return {};
  }
  return {producer->Sources().begin(), producer->Sources().end()};
}

std::vector<Port> Network::Inputs() const {
  return GraphOf(*this).InputPorts();
}

std::vector<Port> Network::OverridableInputs() const {
  return GraphOf(*this).GetAnnotations().overridable_inputs;
}

std::vector<Port> Network::Outputs() const {
  return GraphOf(*this).OutputPorts();
}

std::vector<Port> Network::States() const {
  std::vector<Port> ports;
  for (const State& state : SharedStates(GraphOf(*this))) {
    ports.push_back(state.port);
  }
  return ports;
}

std::vector<SourceLayer> Network::Layers() const {
  std::vector<SourceLayer> layers;
  std::set<Guid> seen;
  for (const Graph* graph : EntryGraphs(GraphOf(*this))) {
    AppendLayers(*graph, seen, layers);
  }
  return layers;
}

std::map<std::string, std::string> Network::Metadata() const {
  return GraphOf(*this).GetAnnotations().metadata;
}

std::vector<Signature> Network::Signatures() const {
  std::vector<Signature> signatures;
  for (const EntryPoint& entry : GraphOf(*this).GetAnnotations().entry_points) {
    if (entry.refusal.empty()) {
      const Graph& graph = entry.graph != nullptr ? *entry.graph : GraphOf(*this);
      Signature& signature = signatures.emplace_back(entry.signature);
      signature.input_ports = graph.InputPorts();
      signature.output_ports = graph.OutputPorts();
    }
  }
  return signatures;
}

}  // namespace tenon

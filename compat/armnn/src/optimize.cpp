#include <iomanip>
#include <map>

#include "compiled.h"
#include "conversions.h"
#include "errors.h"
#include "options.h"
#include "serializer.h"

namespace armnn {
namespace {

using namespace detail;

tenon::Network NetworkFor(const Graph& graph, bool debugs, std::vector<Compiled::Shown>& shown) {
  if (const Model* model = graph.GetModel()) {
    tenon::Network network = model->network;
    for (const std::string& name : debugs ? network.TensorNames() : std::vector<std::string>()) {
      const tenon::TensorId tensor = network.FindTensor(name);
      network.AddOutput("debug:" + name, tensor);
      shown.push_back({NewGuid(), 0});
    }
    return network;
  }
  const std::vector<const Layer*> layers = graph.Sorted();
  std::vector<const OutputSlot*> slots;
  for (const Layer* layer : layers) {
    for (const OutputSlot& slot : layer->outputs) {
      if (debugs && slot.GetNumConnections() > 0) {
        slots.push_back(&slot);
        shown.push_back({layer->guid, slot.CalculateIndexOnOwner()});
      }
    }
  }
  return Lower(layers, slots);
}

/// Each keeps the info that its slot was given, and otherwise takes the one that was inferred.
std::vector<Binding> BindingsOf(const Graph& graph, LayerType type,
                                const std::vector<tenon::Port>& ports) {
  std::vector<Binding> bindings;
  for (const Layer* layer : graph.Sorted()) {
    if (layer->type == type) {
      const OutputSlot& slot =
          type == LayerType::Input ? layer->outputs[0] : layer->inputs[0].Source();
      const TensorShape& shape = slot.GetTensorInfo().GetShape();
      const bool is_given = shape.GetDimensionality() != Dimensionality::NotSpecified &&
                            shape.GetNumDimensions() > 0 && shape.AreAllDimensionsSpecified();
      bindings.push_back(
          {layer->name, layer->binding,
           is_given ? slot.GetTensorInfo() : FromTenon(ports.at(bindings.size()).info)});
    }
  }
  return bindings;
}

tenon::Engine CompileWithHints(const tenon::Network& network, const Graph& graph,
                               const DeviceSpec& device, const tenon::CompileOptions& options,
                               std::vector<std::string>& warnings) {
  tenon::CompileOptions hinted = options;
  for (const Layer* layer : graph.Sorted()) {
    if (layer->backend && !layer->inputs.empty() && !layer->outputs.empty()) {
      hinted.pinned_layers[SourceName(*layer)] = device.IdOf(layer->backend.value());
    }
  }
  if (!hinted.pinned_layers.empty()) {
    try {
      return Compile(network, hinted);
    } catch (const tenon::Error& error) {
      warnings.push_back(std::string("the layers' back-end hints are not followed: ") +
                         error.what());
    }
  }
  return Compile(network, options);
}

}  // namespace

IOptimizedNetworkPtr Optimize(const INetwork& network, const std::vector<BackendId>& preferences,
                              const IDeviceSpec& device, const OptimizerOptions& options,
                              Optional<std::vector<std::string>&> messages) {
  const auto* spec = dynamic_cast<const DeviceSpec*>(&device);
  Require(spec != nullptr, "Optimize needs the device spec of an IRuntime");
  const Graph& graph = Graph::Of(network);
  std::vector<std::string> warnings;
  std::vector<Compiled::Shown> shown;
  const tenon::Engine engine = Translated<InvalidArgumentException>([&] {
    const tenon::CompileOptions translated = spec->Translate(preferences, options, warnings);
    return CompileWithHints(NetworkFor(graph, options.m_Debug, shown), graph, *spec, translated,
                            warnings);
  });
  for (const std::string& warning : warnings) {
    ARMNN_LOG(warning) << warning;
    if (messages) {
      messages.value().push_back("WARNING: " + warning);
    }
  }
  const auto compiled = std::make_shared<Compiled>(
      Compiled{engine, BindingsOf(graph, LayerType::Input, engine.Inputs()),
               BindingsOf(graph, LayerType::Output, engine.Outputs()), shown});
  compiled->outline->AddWhole(compiled->inputs, compiled->outputs);
  compiled->profiler->EnableProfiling(options.m_ProfilingEnabled);
  return {new IOptimizedNetwork(compiled), IOptimizedNetwork::Destroy};
}

Status IOptimizedNetwork::PrintGraph() {
  for (const tenon::PlacedLayer& layer : compiled_->engine.GetPlacement().layers) {
    ARMNN_LOG(info) << layer.name << ": " << layer.op << " on " << layer.backend;
  }
  return Status::Success;
}

Status IOptimizedNetwork::SerializeToDot(std::ostream& stream) const {
  const tenon::Placement& placement = compiled_->engine.GetPlacement();
  // Layers that a back end fused are one node, since only edges between workloads are known.
  std::map<tenon::Guid, std::string> labels;
  std::map<std::string, std::string> nodes;
  for (const tenon::PlacedLayer& layer : placement.layers) {
    if (!layer.backend.empty()) {
      labels[layer.workload] += layer.name + " (" + layer.op + " on " + layer.backend + ")\n";
      nodes[layer.name] = "workload " + std::to_string(static_cast<uint64_t>(layer.workload));
    }
  }
  const auto node_of = [&](const std::string& layer, const std::string& backend) {
    return backend != "application" && nodes.contains(layer) ? nodes[layer] : layer;
  };
  stream << "digraph Optimized {\n  node [shape=box];\n";
  for (const auto& [workload, label] : labels) {
    stream << "  \"workload " << static_cast<uint64_t>(workload)
           << "\" [label=" << std::quoted(label) << "];\n";
  }
  for (const tenon::PlacedEdge& edge : placement.edges) {
    stream << "  " << std::quoted(node_of(edge.from_layer, edge.from_backend)) << " -> "
           << std::quoted(node_of(edge.to_layer, edge.to_backend)) << ";\n";
  }
  return stream << "}\n" ? Status::Success : Status::Failure;
}

arm::pipe::ProfilingGuid IOptimizedNetwork::GetGuid() const {
  return compiled_->guid;
}

size_t IOptimizedNetwork::GetNumInputs() const {
  return compiled_->inputs.size();
}

size_t IOptimizedNetwork::GetNumOutputs() const {
  return compiled_->outputs.size();
}

void IOptimizedNetwork::ExecuteStrategy(IStrategy& strategy) const {
  compiled_->outline->Visit(strategy);
}

const std::shared_ptr<IProfiler>& IOptimizedNetwork::GetProfiler() const {
  return compiled_->profiler;
}

}  // namespace armnn

#include "commands/workload_graph.h"

#include <algorithm>
#include <array>
#include <map>

#include "commands/workloads.h"
#include "reports/text.h"

namespace tenon::cli {
namespace {

constexpr std::string_view kApplication = "application";

class GraphBuilder {
 public:
  explicit GraphBuilder(const Placement& placement) {
    for (const PlacedLayer& layer : placement.layers) {
      workload_of_[layer.guid] = WorkloadOf(layer);
      last_layer_of_[WorkloadOf(layer)] = layer.guid;
    }
    for (const PlacedEdge& edge : placement.edges) {
      if (edge.to_backend == kApplication) {
        outputs_[workload_of_[edge.from_guid]].push_back(&edge);
      } else if (edge.to_guid != Guid{}) {
        inputs_[workload_of_[edge.to_guid]].push_back(&edge);
      }
    }
    std::map<Guid, PlacedWorkload> by_last_layer;
    for (PlacedWorkload& workload : GroupByWorkload(placement)) {
      by_last_layer[last_layer_of_[workload.guid]] = std::move(workload);
    }
    // A workload runs where its last layer would.
    for (const PlacedLayer& layer : placement.layers) {
      if (const auto found = by_last_layer.find(layer.guid); found != by_last_layer.end()) {
        AddWorkload(found->second);
      }
    }
    AddOutputs(Guid{});
  }

  std::vector<GraphNode> Take() && { return std::move(nodes_); }

 private:
  void AddWorkload(const PlacedWorkload& workload) {
    const bool steers = workload.operators[0] == "If" || workload.operators[0] == "Loop";
    if (workload.backend.empty() && !steers) {
      return;
    }
    GraphNode node{workload.guid, steers ? "runtime" : workload.backend,
                   Join(workload.operators, "+"), workload.name, ToString(workload.outputs.at(0))};
    for (const PlacedEdge* edge : inputs_[workload.guid]) {
      Link(*edge, node);
    }
    node_of_[workload.guid] = nodes_.size();
    nodes_.push_back(std::move(node));
    AddOutputs(workload.guid);
  }

  void AddOutputs(Guid workload) {
    for (const PlacedEdge* edge : outputs_[workload]) {
      GraphNode node{{}, std::string(kApplication), "Output", edge->to_layer};
      Link(*edge, node);
      nodes_.push_back(std::move(node));
    }
  }

  void Link(const PlacedEdge& edge, GraphNode& reader) {
    const std::string copy = edge.strategy == EdgeStrategy::CopyToTarget ? edge.reason : "";
    if (edge.from_guid == Guid{}) {
      const auto [port, is_new] = port_of_.emplace(edge.from_layer, nodes_.size());
      if (is_new) {
        nodes_.push_back({{}, std::string(kApplication), "Input", edge.from_layer});
      }
      reader.inputs.push_back({port->second, edge.tensor, copy});
    } else if (const auto writer = node_of_.find(workload_of_[edge.from_guid]);
               writer != node_of_.end()) {
      reader.inputs.push_back({writer->second, edge.tensor, copy});
    }
  }

  /// By layer.
  std::map<Guid, Guid> workload_of_;
  /// These are by workload.
  std::map<Guid, Guid> last_layer_of_;
  std::map<Guid, std::vector<const PlacedEdge*>> inputs_;
  std::map<Guid, std::vector<const PlacedEdge*>> outputs_;
  std::map<Guid, size_t> node_of_;

  std::map<std::string, size_t> port_of_;
  std::vector<GraphNode> nodes_;
};

/// For the inside of a quoted label, where Graphviz gives a meaning to escapes and to entities.
std::string Label(std::string_view text) {
  constexpr size_t kLongestBytes = 120;
  std::string label;
  for (const char character : Escape(Shorten(text, kLongestBytes))) {
    label += character == '"' || character == '\\' ? "\\" : "";
    label += character;
    label += character == '&' ? "amp;" : "";
  }
  return label;
}

}  // namespace

std::vector<GraphNode> BuildGraph(const Placement& placement) {
  return GraphBuilder(placement).Take();
}

std::string_view ColourOf(std::string_view side, const Placement& placement) {
  // From Okabe and Ito's palette.
  static constexpr std::array kColours = {"#56b4e9", "#009e73", "#cc79a7", "#f0e442", "#0072b2"};
  if (side == "reference") {
    return "#e69f00";
  }
  const auto found = std::ranges::find(placement.backends, side, &PlacedBackend::id);
  return found != placement.backends.end()
             ? kColours[(found - placement.backends.begin()) % kColours.size()]
             : "#b4b4b4";
}

std::string ToDot(const Placement& placement) {
  std::string dot = "digraph tenon {\n  node [shape=box, style=\"rounded,filled\"];\n";
  const std::vector<GraphNode> nodes = BuildGraph(placement);
  for (size_t index = 0; index < nodes.size(); ++index) {
    const GraphNode& node = nodes[index];
    const std::string place =
        node.output.empty() ? "" : Format("\\n{} on {}", node.output, Label(node.side));
    dot += Format("  n{} [label=\"{}\\n{}{}\", fillcolor=\"{}\"];\n", index, Label(node.operators),
                  Label(node.name), place, ColourOf(node.side, placement));
    for (const GraphLink& link : node.inputs) {
      const std::string mark = Format(R"( [label="copy", tooltip="{}", style=dashed, color="{}"])",
                                      Label(link.copy), kCopyColour);
      dot += Format("  n{} -> n{}{};\n", link.from, index, link.copy.empty() ? "" : mark);
    }
  }
  return dot + "}\n";
}

}  // namespace tenon::cli

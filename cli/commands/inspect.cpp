#include <algorithm>

#include "commands/commands.h"
#include "commands/workload_graph.h"
#include "commands/workloads.h"
#include "inputs/shapes.h"
#include "reports/reports.h"
#include "reports/table.h"
#include "reports/text.h"

namespace tenon::cli {
namespace {

constexpr int kIndent = 2;
constexpr auto kToString = [](const auto& value) { return ToString(value); };

InspectReport Inspect(const Arguments& arguments) {
  const Network network = Network::Load(arguments.model, arguments.load);
  const Engine engine = Compile(network, arguments.compile);
  InspectReport report;
  report.model = arguments.model.string();
  report.inputs = engine.Inputs();
  report.outputs = engine.Outputs();
  report.states = engine.States();
  for (const Signature& signature : engine.Signatures()) {
    report.signatures.push_back(signature.name);
  }
  report.placement = engine.GetPlacement();
  for (const SourceLayer& layer : network.Layers()) {
    ++report.operators[layer.kind];
  }

  MemoryReport& memory = report.memory;
  const std::vector<Port> shaped = ApplyShapes(report.inputs, arguments.inputs.shapes);
  for (const Port& port : shaped) {
    memory.input_shapes.push_back(WithBatchOfOne(port.info.shape));
  }
  const auto unknown = std::ranges::find_if_not(memory.input_shapes, &Shape::IsKnown);
  Context context = engine.CreateContext();
  if (unknown == memory.input_shapes.end()) {
    context.Prepare(memory.input_shapes);
    const ContextMemory usage = context.GetMemoryUsage();
    memory.arena_bytes = usage.arena_bytes;
    memory.arena_lower_bound_bytes = usage.arena_lower_bound;
    report.multiply_adds = context.CountMultiplyAdds();
  } else {
    memory.note = AskForShape(shaped[unknown - memory.input_shapes.begin()]);
  }
  memory.weight_bytes = engine.GetMemoryUsage().weight_bytes;
  return report;
}

void PrintSection(std::string_view title, const std::vector<Column>& columns,
                  const std::vector<Row>& rows) {
  if (!rows.empty()) {
    PrintLine();
    PrintLine(title);
    PrintTable(columns, rows, kIndent);
  }
}

/// "float32[batch, 3, ?, ?]".
std::string DescribeType(const Port& port) {
  const Shape& shape = port.info.shape;
  std::vector<std::string> sizes;
  for (int axis = 0; axis < shape.Rank(); ++axis) {
    const std::string name = DimensionName(port, axis);
    const std::string unknown = name.empty() ? "?" : name;
    sizes.push_back(shape[axis] == Shape::kUnknown ? unknown : std::to_string(shape[axis]));
  }
  return Format("{}[{}]", ToString(port.info.type), shape.HasRank() ? Join(sizes) : "...");
}

void PrintPorts(std::string_view title, const std::vector<Port>& ports) {
  std::vector<Row> rows;
  for (const Port& port : ports) {
    const Quantization& quantization = port.info.quantization;
    rows.push_back({port.name, DescribeType(port), quantization ? ToString(quantization) : ""});
  }
  PrintSection(title, {{}, {}, {}}, rows);
}

void PrintOperators(const std::map<std::string, int>& operators) {
  std::vector<Row> rows;
  rows.reserve(operators.size());
  for (const auto& [kind, count] : operators) {
    rows.push_back({kind, std::to_string(count)});
  }
  PrintSection("Operators", {{}, {.align = Align::Right}}, rows);
}

void PrintBackends(const Placement& placement, MultiplyAdds multiply_adds) {
  double total = 0;
  for (const auto& [id, count] : multiply_adds) {
    total += static_cast<double>(count);
  }
  std::vector<Row> rows;
  for (const auto& [id, description] : placement.backends) {
    const size_t count = std::ranges::count(placement.layers, id, &PlacedLayer::backend);
    const auto part = static_cast<double>(multiply_adds[id]);
    rows.push_back({id, Counted(count, "layer"),
                    total > 0 ? Format("{:.1f}% of multiply-adds", 100 * part / total) : "",
                    description});
  }
  PrintSection("Back ends", {{}, {.align = Align::Right}, {.align = Align::Right}, {}}, rows);
}

void PrintWorkloads(const Placement& placement) {
  std::vector<Row> rows;
  for (const PlacedWorkload& workload : GroupByWorkload(placement)) {
    rows.push_back({workload.backend.empty() ? "(runtime)" : workload.backend,
                    Join(workload.operators, "+"), JoinEach(workload.outputs, kToString),
                    Describe(workload.sources)});
  }
  PrintSection("Workloads", {{"back end"}, {"operators"}, {"output"}, {"the model's layers"}},
               rows);
}

void PrintRefusals(const Placement& placement) {
  std::vector<Row> rows;
  for (const PlacedLayer& layer : placement.layers) {
    for (const auto& [backend, reason] : layer.refusals) {
      rows.push_back({layer.name, layer.op, layer.backend, backend, reason});
    }
  }
  PrintSection("Refusals", {{"layer"}, {"operator"}, {"runs on"}, {"refused by"}, {"why"}}, rows);
}

void PrintEdges(const Placement& placement) {
  std::vector<Row> rows;
  for (const auto& [tensor, from_layer, to_layer, from, to, strategy, reason, from_guid, to_guid] :
       placement.edges) {
    // Direct edges inside one back end are most of the network, and tell nothing.
    if (from != to || from == "application" || strategy != EdgeStrategy::DirectCompatibility) {
      rows.push_back({tensor, from, to, ToString(strategy), reason});
    }
  }
  PrintSection("Edges", {{"tensor"}, {"from"}, {"to"}, {"strategy"}, {"why"}}, rows);
}

void PrintMemory(const MemoryReport& memory) {
  const auto& [input_shapes, weights, arena, lower_bound, note] = memory;
  const auto size = [](size_t bytes) {
    return bytes < 1024 ? FormatBytes(bytes) : Format("{} ({} B)", FormatBytes(bytes), bytes);
  };
  std::vector<Row> rows = {{"weights", size(weights)}};
  if (arena && lower_bound) {
    rows.push_back({"arena", size(*arena)});
    rows.push_back({"lower bound", size(*lower_bound)});
    rows.push_back({"for inputs", JoinEach(input_shapes, kToString)});
  } else {
    rows.push_back({"arena", "not planned, as " + note.value_or("")});
  }
  PrintSection("Memory", {{}, {}}, rows);
}

}  // namespace

void InspectCommand(const Arguments& arguments) {
  const InspectReport report = Inspect(arguments);
  if (arguments.json || arguments.dot) {
    PrintDocument(arguments.json ? ToJson(report) : ToDot(report.placement));
    return;
  }
  const auto& [model, inputs, outputs, states, signatures, operators, placement, multiply_adds,
               memory] = report;
  PrintLine(model);
  PrintPorts("Inputs", inputs);
  PrintPorts("Outputs", outputs);
  PrintPorts("States", states);
  if (!signatures.empty()) {
    PrintLine();
    PrintLine(Format("Signatures: {}", Join(signatures)));
  }
  PrintOperators(operators);
  PrintBackends(placement, multiply_adds.value_or(MultiplyAdds()));
  PrintWorkloads(placement);
  PrintRefusals(placement);
  PrintEdges(placement);
  PrintMemory(memory);
}

}  // namespace tenon::cli

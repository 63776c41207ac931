// An ONNX model's ports and metadata, and the search for all that must be refused.
#include "formats/onnx/reader.h"

#include <algorithm>
#include <set>

#include "formats/onnx/image_properties.h"
#include "formats/onnx/scope.h"
#include "formats/onnx/structure.h"
#include "formats/onnx/tensors.h"
#include "formats/refusals.h"

namespace tenon::onnx {
namespace {

std::vector<std::string> DimensionNames(const ValueInfoProto& declared, const Shape& shape) {
  std::vector<std::string> names;
  if (declared.shape && std::ssize(*declared.shape) == shape.Rank()) {
    for (const DimensionProto& dimension : *declared.shape) {
      names.emplace_back(dimension.name);
    }
  }
  if (std::ranges::all_of(names, &std::string::empty)) {
    names.clear();
  }
  return names;
}

/// Zero for a model that uses no standard operator.
int64_t OpsetOf(const ModelProto& model) {
  // Opsets came with version 3 of the file format.
  if (!model.imports_opsets && model.ir_version > 0 && model.ir_version < 3) {
    return 1;
  }
  Require(model.imports_opsets, "it imports no opset, so it may be truncated");
  RequireKnownOpset(model.opset.value_or(0));
  return model.opset.value_or(0);
}

std::map<std::string, std::string> MetadataOf(const ModelProto& model, const GraphProto& graph) {
  std::map<std::string, std::string> metadata = {
      {"format", "onnx"},
      {"description", std::string(model.description)},
      {"onnx.producer_name", std::string(model.producer_name)},
      {"onnx.producer_version", std::string(model.producer_version)},
      {"onnx.domain", std::string(model.domain)},
      {"onnx.model_version", model.model_version ? Format("{}", *model.model_version) : ""},
      {"onnx.graph_name", std::string(graph.name)},
      {"onnx.graph_description", std::string(graph.description)}};
  std::erase_if(metadata, [](const auto& entry) { return entry.second.empty(); });
  for (const auto& [key, value] : model.metadata) {
    metadata[Format("custom.{}", key)] = value;
  }
  return metadata;
}

class ModelReader {
 public:
  ModelReader(Reading& reading, const GraphProto& proto, int64_t opset)
      : reading_(reading), proto_(proto), scope_(reading, proto, block_, opset) {}

  Graph Read() && {
    ListUnknownOperators();
    for (const ValueInfoProto* input : scope_.Inputs()) {
      refusals_.Try("input", input->name, "", [&] { AddInput(*input); });
    }
    for (const NodeProto* node : scope_.Nodes()) {
      if (!refusals_.Try("node", NameOf(*node), KindOf(*node), [&] { scope_.AddNode(*node); })) {
        AddStandIns(*node);
      }
    }
    for (const ValueInfoProto& output : proto_.outputs) {
      refusals_.Try("output", output.name, "", [&] { AddOutput(output); });
    }
    refusals_.ThrowIfAny(reading_.options);
    ListOverridableInputs();
    return std::move(block_.GetGraph());
  }

 private:
  /// Looks into bodies, and into the functions that are called.
  void ListUnknownOperators() {
    std::vector<const GraphProto*> graphs = {&proto_};
    std::set<const FunctionProto*> called;
    for (size_t index = 0; index < graphs.size(); ++index) {
      for (const NodeProto& node : graphs[index]->nodes) {
        if (!reading_.IsKnown(node)) {
          refusals_.AddOperator(KindOf(node));
        }
        const FunctionProto* function = reading_.FindFunction(node);
        if (function != nullptr && !reading_.options.custom_operators.contains(KindOf(node)) &&
            called.insert(function).second) {
          graphs.push_back(&function->body);
        }
        for (const AttributeProto& attribute : node.attributes) {
          for (const std::string_view body : attribute.graphs) {
            graphs.push_back(&scope_.BodyAt(body));
          }
        }
      }
    }
  }

  void ListOverridableInputs() {
    std::vector<Port>& ports = block_.GetGraph().EditAnnotations().overridable_inputs;
    for (const ValueInfoProto* input : scope_.OverridableInputs()) {
      try {
        const TensorInfo info = ToTensorInfo(*input);
        ports.push_back({std::string(input->name), info, DimensionNames(*input, info.shape)});
      } catch (const Error&) {
        continue;  // Its declaration cannot be a port's, which matters only if it is fed.
      }
    }
  }

  const Value* AddPort(std::string name, TensorInfo info, const ValueInfoProto& declared,
                       PortRole role) {
    const std::map<std::string, Shape>& shapes = reading_.options.input_shapes;
    if (const auto given = shapes.find(name); given != shapes.end()) {
      info.shape = given->second;
    }
    const bool is_tensor = role == PortRole::Values && !declared.is_sequence;
    return block_.GetGraph().AddInput(
        {std::move(name), info,
         is_tensor ? DimensionNames(declared, info.shape) : std::vector<std::string>(), role});
  }

  void AddInput(const ValueInfoProto& input) {
    const std::string name(input.name);
    const TensorInfo info = ToTensorInfo(input);
    Item item{AddPort(name, input.is_sequence ? TensorInfo{info.type, Shape::OfRank(1)} : info,
                      input, PortRole::Values)};
    if (input.is_sequence) {
      const bool ranked = info.shape.HasRank();
      const int columns = ranked ? info.shape.Rank() : Shape::kMaxRank;
      const Value* shapes = AddPort(name + ".shapes", {DataType::Int64, {Shape::kUnknown, columns}},
                                    input, PortRole::Shapes);
      item = SequenceFromPorts({block_, item.values}, {block_, shapes},
                               ranked ? Shape::OfRank(columns) : Shape::Unranked());
    }
    if (input.is_optional) {
      item.presence = AddPort(name + ".presence", {DataType::Bool}, input, PortRole::Presence);
    }
    scope_.Bind(input.name, item);
  }

  void AddOutput(const ValueInfoProto& output) {
    const bool is_typed =
        !output.kind.empty() && (output.kind != "tensor" || output.element_type != 0);
    const DataType type = is_typed ? ToTensorInfo(output).type : DataType::Float32;
    const std::string name(output.name);
    Graph& graph = block_.GetGraph();
    Item item = scope_.Resolve(output.name);
    graph.BeginSource(name, "output");
    item = Pack(block_, is_typed && !output.is_optional ? Unwrap(block_, item) : item);
    // The declared shape is not checked: exporters often leave a stale one.
    Require(!is_typed || type == TypeOf(item.values), "it is declared as {}, and computed as {}",
            type, TypeOf(item.values));
    if (item.IsSequence()) {
      graph.AddOutput(name, item.values);
      graph.AddOutput(name + ".shapes", item.shapes, {}, PortRole::Shapes);
    } else {
      AddTensorOutput(output, item.values);
    }
    if (item.presence != nullptr) {
      graph.AddOutput(name + ".presence", item.presence, {}, PortRole::Presence);
    }
  }

  /// The metadata keeps the declared names of its axes, as the port may show formulas in their
  /// place.
  void AddTensorOutput(const ValueInfoProto& output, const Value* value) {
    Graph& graph = block_.GetGraph();
    const size_t port = graph.OutputPorts().size();
    const std::vector<std::string> declared = DimensionNames(output, ShapeOf(value));
    graph.AddOutput(std::string(output.name), value, declared);
    for (size_t axis = 0; axis < declared.size(); ++axis) {
      if (!declared[axis].empty()) {
        graph.EditAnnotations().metadata[Format("onnx.output.{}.dimension.{}", port, axis)] =
            declared[axis];
      }
    }
  }

  /// After a refusal, the outputs that the model declares let the search for others go on.
  void AddStandIns(const NodeProto& node) {
    for (const std::string_view name : node.outputs) {
      if (const ValueInfoProto* declared = name.empty() ? nullptr : scope_.Declared(name)) {
        refusals_.Try("tensor", name, "", [&] { AddInput(*declared); });
      }
    }
  }

  Reading& reading_;
  const GraphProto& proto_;
  Block block_;
  Scope scope_;
  Refusals refusals_;
};

}  // namespace

bool IsModel(const ModelBytes& model) {
  const std::string_view contents = model.Text();
  // ONNX has no signature. Its writers start with the IR version, and then with one of these tags.
  constexpr std::string_view kSecondTags = "\x12\x1a\x22\x28\x32\x3a\x42";
  if (contents.size() > 2 && contents[0] == '\x08' &&
      kSecondTags.find(contents[2]) != std::string_view::npos) {
    return true;
  }
  FetchStructure(model);
  try {
    const ModelProto proto = ParseModel(contents);
    return proto.graph && proto.imports_opsets;
  } catch (const Error&) {
    return false;
  }
}

Graph Read(const ModelBytes& model, const std::filesystem::path& path, const LoadOptions& options) {
  FetchStructure(model);
  const ModelProto proto = ParseModel(model.Text());
  Require(proto.graph.has_value(),
          "it has no graph, so it is truncated or another kind of Protocol Buffers file");
  const int64_t opset = OpsetOf(proto);
  const GraphProto graph = ParseGraph(*proto.graph);
  TensorStore tensors(model, path, options);
  Require(options.signature.empty(), "an ONNX model has no signatures");
  Reading reading(proto, tensors, options);
  Graph read = ModelReader(reading, graph, opset).Read();
  read.EditAnnotations().files = tensors.OpenedFiles();
  auto& metadata = read.EditAnnotations().metadata;
  metadata.merge(MetadataOf(proto, graph));
  metadata.merge(InputMetadata(proto, read.InputPorts()));
  for (size_t index = 0; const std::string& file : tensors.ExternalFiles(graph)) {
    metadata[Format("onnx.external_data.{}", index++)] = file;
  }
  return read;
}

}  // namespace tenon::onnx

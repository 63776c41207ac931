// An ONNX graph's names, order and ports. The families' files translate its nodes.
#include "formats/onnx/reader.h"

#include <algorithm>
#include <queue>
#include <unordered_map>

#include "formats/onnx/node.h"
#include "formats/onnx/tensors.h"
#include "formats/refusals.h"

namespace tenon::onnx {
namespace {

/// A newer opset may give any operator a new meaning.
constexpr int64_t kNewestOpset = 29;

const Translation* FindTranslation(const NodeProto& node) {
  if (!node.domain.empty()) {
    return nullptr;
  }
  for (const auto family :
       {ConversionOperators, ElementwiseOperators, IndexingOperators, LogicOperators,
        MatMulOperators, MovementOperators, NormalizationOperators, ReductionOperators,
        ReshapingOperators, ResizeOperators, WindowOperators}) {
    for (const Translation& translation : family()) {
      if (translation.op_type == node.op_type) {
        return &translation;
      }
    }
  }
  return nullptr;
}

std::string KindOf(const NodeProto& node) {
  return node.domain.empty() ? std::string(node.op_type)
                             : Format("{}.{}", node.domain, node.op_type);
}

/// A node without a name goes by its first output's.
std::string_view NameOf(const NodeProto& node) {
  return node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
}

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
  RequireSupported(model.opset.value_or(0) <= kNewestOpset,
                   "ONNX opset {} is newer than {}, the newest that is supported; export the model "
                   "for an older opset",
                   model.opset.value_or(0), kNewestOpset);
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

class GraphReader {
 public:
  GraphReader(const GraphProto& proto, int64_t opset, TensorStore& tensors,
              const LoadOptions& options)
      : proto_(proto), opset_(opset), tensors_(tensors), options_(options) {}

  Graph Read() && {
    DefineNames();
    const std::vector<const NodeProto*> nodes = SortNodes();
    ListUnknownOperators();
    for (const ValueInfoProto& input : proto_.inputs) {
      if (symbols_.at(input.name).is_input) {
        refusals_.Try(Format("input '{}'", input.name), "", [&] { AddInput(input); });
      }
    }
    for (const NodeProto* node : nodes) {
      AddNode(*node);
    }
    for (const ValueInfoProto& output : proto_.outputs) {
      refusals_.Try(Format("output '{}'", output.name), "", [&] { AddOutput(output); });
    }
    refusals_.ThrowIfAny();
    return std::move(graph_);
  }

 private:
  /// What a name stands for.
  struct Symbol {
    bool is_input = false;
    bool is_sparse = false;
    const TensorProto* initializer = nullptr;
    /// The index of the node that computes it.
    std::optional<size_t> producer{};
    const ValueInfoProto* declared = nullptr;
    /// Null until it is read, and for good if it was refused.
    const Value* value = nullptr;
  };

  void Define(std::string_view name, const Symbol& symbol) {
    Require(symbols_.emplace(name, symbol).second, "the tensor '{}' is defined twice", name);
  }

  void DefineNames() {
    for (const TensorProto& initializer : proto_.initializers) {
      Define(initializer.name, {.initializer = &initializer});
    }
    for (const std::string_view name : proto_.sparse_initializer_names) {
      Define(name, {.is_sparse = true});
    }
    for (const ValueInfoProto& input : proto_.inputs) {
      // Older files list their weights among the inputs.
      const auto found = symbols_.find(input.name);
      if (found == symbols_.end() || found->second.is_input) {
        Define(input.name, {.is_input = true});
      }
    }
    for (size_t index = 0; index < proto_.nodes.size(); ++index) {
      for (const std::string_view name : proto_.nodes[index].outputs) {
        if (!name.empty()) {
          Define(name, {.producer = index});
        }
      }
    }
    for (const ValueInfoProto& info : proto_.value_infos) {
      if (const auto found = symbols_.find(info.name); found != symbols_.end()) {
        found->second.declared = &info;
      }
    }
    Require(!proto_.outputs.empty(), "its graph has no outputs");
    for (const ValueInfoProto& output : proto_.outputs) {
      Require(symbols_.contains(output.name), "nothing computes the output '{}'", output.name);
    }
  }

  /// In an order of execution, which is the file's own if that is one.
  std::vector<const NodeProto*> SortNodes() const {
    const std::vector<NodeProto>& nodes = proto_.nodes;
    std::vector<std::vector<size_t>> consumers(nodes.size());
    std::vector<size_t> awaited(nodes.size());
    std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
    for (size_t index = 0; index < nodes.size(); ++index) {
      for (const std::string_view name : nodes[index].inputs) {
        const auto found = symbols_.find(name);
        Require(name.empty() || found != symbols_.end(),
                "node '{}' ({}) reads '{}', which nothing defines", NameOf(nodes[index]),
                nodes[index].op_type, name);
        if (!name.empty() && found->second.producer) {
          consumers[*found->second.producer].push_back(index);
          ++awaited[index];
        }
      }
      if (awaited[index] == 0) {
        ready.push(index);
      }
    }
    std::vector<const NodeProto*> order;
    while (!ready.empty()) {
      const size_t index = ready.top();
      ready.pop();
      order.push_back(&nodes[index]);
      for (const size_t consumer : consumers[index]) {
        if (--awaited[consumer] == 0) {
          ready.push(consumer);
        }
      }
    }
    for (size_t index = 0; index < nodes.size(); ++index) {
      Require(awaited[index] == 0, "node '{}' ({}) depends on a cycle", NameOf(nodes[index]),
              nodes[index].op_type);
    }
    return order;
  }

  bool IsKnown(const NodeProto& node) const {
    return FindTranslation(node) != nullptr || options_.custom_operators.contains(KindOf(node));
  }

  /// Looks into the bodies of branches and loops too.
  void ListUnknownOperators() {
    std::vector<std::string_view> bodies;
    const auto list = [&](const GraphProto& graph) {
      for (const NodeProto& node : graph.nodes) {
        if (!IsKnown(node)) {
          refusals_.AddOperator(KindOf(node));
        }
        for (const AttributeProto& attribute : node.attributes) {
          bodies.insert(bodies.end(), attribute.graphs.begin(), attribute.graphs.end());
        }
      }
    };
    list(proto_);
    while (!bodies.empty()) {
      const GraphProto body = ParseGraph(bodies.back());
      bodies.pop_back();
      list(body);
    }
  }

  void AddInput(const ValueInfoProto& input) {
    TensorInfo info = ToTensorInfo(input);
    if (const auto given = options_.input_shapes.find(std::string(input.name));
        given != options_.input_shapes.end()) {
      info.shape = given->second;
    }
    symbols_.at(input.name).value =
        graph_.AddInput({std::string(input.name), info, DimensionNames(input, info.shape)});
  }

  void AddOutput(const ValueInfoProto& output) {
    std::optional<DataType> type;
    if (!output.kind.empty() && (output.kind != "tensor" || output.element_type != 0)) {
      type = ToTensorInfo(output).type;
    }
    if (const Value* value = Resolve(output.name)) {
      // The declared shape is not checked: exporters often leave a stale one.
      Require(!type || *type == TypeOf(value), "it is declared as {}, and computed as {}",
              type.value_or(TypeOf(value)), TypeOf(value));
      graph_.AddOutput(std::string(output.name), value, DimensionNames(output, ShapeOf(value)));
    }
  }

  /// Null after a refusal. An initializer is read at its first use, so an unused one does no harm.
  const Value* Resolve(std::string_view name) {
    Symbol& symbol = symbols_.at(name);
    RequireSupported(!symbol.is_sparse, "sparse initializers are not supported");
    if (symbol.value == nullptr && symbol.initializer != nullptr) {
      const auto read = [&] { return graph_.AddConstant(tensors_.Read(*symbol.initializer)); };
      Bind(name, WithContext(read, [&] { return Format("initializer '{}'", name); }));
    }
    return symbol.value;
  }

  void Bind(std::string_view name, const Value* value) {
    symbols_.at(name).value = value;
    graph_.NameValue(value, std::string(name));
  }

  void AddNode(const NodeProto& node) {
    bool added = false;
    refusals_.Try(Format("node '{}'", NameOf(node)), KindOf(node), [&] {
      Values inputs;
      bool complete = true;
      for (const std::string_view name : node.inputs) {
        inputs.push_back(name.empty() ? nullptr : Resolve(name));
        complete = complete && (name.empty() || inputs.back() != nullptr);
      }
      if (complete && IsKnown(node)) {
        Translate(node, std::move(inputs));
        added = true;
      }
    });
    if (!added) {
      AddStandIns(node);
    }
  }

  void Translate(const NodeProto& proto, Values inputs) {
    const std::string kind = KindOf(proto);
    graph_.BeginSource(std::string(NameOf(proto)), kind);
    Node node(graph_, tensors_, proto, opset_, std::move(inputs));
    Values outputs;
    if (const auto custom = options_.custom_operators.find(kind);
        custom != options_.custom_operators.end()) {
      outputs = node.AddLayer(custom->second(node.ReadAsCustom()), node.Inputs());
    } else {
      Require(opset_ > 0, "the model imports no opset of the standard operators");
      outputs = FindTranslation(proto)->translate(node);
    }
    node.RequireAllRead();
    for (int slot = 0; slot < node.OutputCount(); ++slot) {
      if (node.HasOutput(slot)) {
        Require(slot < std::ssize(outputs), "it has no output {}", slot);
        Bind(proto.outputs[slot], outputs[slot]);
      }
    }
  }

  /// After a refusal, the outputs that the model declares let the search for others go on.
  void AddStandIns(const NodeProto& node) {
    for (const std::string_view name : node.outputs) {
      const ValueInfoProto* declared = name.empty() ? nullptr : symbols_.at(name).declared;
      if (declared != nullptr) {
        refusals_.Try(Format("tensor '{}'", name), "", [&] { AddInput(*declared); });
      }
    }
  }

  const GraphProto& proto_;
  int64_t opset_;
  TensorStore& tensors_;
  const LoadOptions& options_;
  std::unordered_map<std::string_view, Symbol> symbols_;
  Refusals refusals_;
  Graph graph_;
};

}  // namespace

bool IsModel(std::string_view contents) {
  // ONNX has no signature. Its writers start with the IR version, and then with one of these tags.
  constexpr std::string_view kSecondTags = "\x12\x1a\x22\x28\x32\x3a\x42";
  if (contents.size() > 2 && contents[0] == '\x08' &&
      kSecondTags.find(contents[2]) != std::string_view::npos) {
    return true;
  }
  try {
    const ModelProto model = ParseModel(contents);
    return model.graph && model.imports_opsets;
  } catch (const Error&) {
    return false;
  }
}

Graph Read(const ModelBytes& model, const std::filesystem::path& path, const LoadOptions& options) {
  const ModelProto proto = ParseModel(model.Text());
  Require(proto.graph.has_value(),
          "it has no graph, so it is truncated or another kind of Protocol Buffers file");
  const int64_t opset = OpsetOf(proto);
  const GraphProto graph = ParseGraph(*proto.graph);
  TensorStore tensors(model, path);
  Graph read = GraphReader(graph, opset, tensors, options).Read();
  read.EditAnnotations().metadata = MetadataOf(proto, graph);
  return read;
}

}  // namespace tenon::onnx

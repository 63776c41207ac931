// A TFLite subgraph's tensors and ports. The families' files translate its operators.
#include "formats/tflite/reader.h"

#include <algorithm>
#include <set>

#include "formats/refusals.h"
#include "formats/tflite/annotations.h"
#include "formats/tflite/node.h"

namespace tenon::tflite {
namespace {

const Translation* FindTranslation(const OperatorCode& code) {
  for (const auto family :
       {ElementwiseOperators, IndexingOperators, LogicOperators, ImageOperators, MovementOperators,
        ReductionOperators, ReshapingOperators, SlicingOperators, WeightedOperators}) {
    for (const Translation& translation : family()) {
      if (translation.name == code.name && translation.is_custom == code.is_custom) {
        return &translation;
      }
    }
  }
  return nullptr;
}

bool IsKnown(const OperatorCode& code, const LoadOptions& options) {
  return FindTranslation(code) != nullptr || options.custom_operators.contains(code.name);
}

void ListUnknownOperators(const Model& model, const Subgraph& subgraph, const LoadOptions& options,
                          Refusals& refusals) {
  for (const OperatorEntry& entry : subgraph.operators) {
    if (const OperatorCode& code = model.codes[entry.code]; !IsKnown(code, options)) {
      refusals.AddOperator(code.name);
    }
  }
}

class SubgraphReader {
 public:
  SubgraphReader(const ModelBytes& bytes, const Model& model, const Subgraph& subgraph,
                 const LoadOptions& options, Refusals& refusals)
      : bytes_(bytes),
        model_(model),
        subgraph_(subgraph),
        options_(options),
        refusals_(refusals),
        slots_(subgraph.tensors.size()) {}

  Graph Read() && {
    Require(!subgraph_.outputs.empty(), "its subgraph has no outputs");
    std::set<std::string> taken;
    for (const int32_t index : subgraph_.inputs) {
      const std::string name = PortName(index, taken);
      MarkWritten(index);
      refusals_.Try(Format("input '{}'", name), "", [&] { AddInput(index, name); });
    }
    for (const OperatorEntry& entry : subgraph_.operators) {
      AddOperator(entry);
    }
    taken.clear();
    for (const int32_t index : subgraph_.outputs) {
      const std::string name = PortName(index, taken);
      refusals_.Try(Format("output '{}'", name), "", [&] {
        if (const Value* value = Resolve(index)) {
          graph_.AddOutput(name, value);
        }
      });
    }
    return std::move(graph_);
  }

 private:
  struct Slot {
    /// It is an input, or an operator's output.
    bool written = false;
    /// Null until it is read, and for good if it was refused.
    const Value* value = nullptr;
  };

  std::string TensorName(int32_t index) const {
    const std::string_view name = subgraph_.tensors[index].name;
    return name.empty() ? Format("tensor_{}", index) : std::string(name);
  }

  /// TFLite's names need not differ, and those of ports must.
  std::string PortName(int32_t index, std::set<std::string>& taken) const {
    std::string name = TensorName(index);
    while (!taken.insert(name).second) {
      name += Format("_{}", taken.size());
    }
    return name;
  }

  void MarkWritten(int32_t index) {
    Slot& slot = slots_[index];
    Require(!slot.written && slot.value == nullptr, "tensor '{}' is defined twice",
            subgraph_.tensors[index].name);
    slot.written = true;
  }

  void AddInput(int32_t index, const std::string& name) {
    TensorInfo info = SignatureInfoOf(subgraph_.tensors[index]);
    if (const auto given = options_.input_shapes.find(name); given != options_.input_shapes.end()) {
      info.shape = given->second;
    }
    slots_[index].value = graph_.AddInput({name, info});
  }

  void Bind(int32_t index, const Value* value) {
    slots_[index].value = value;
    graph_.NameValue(value, TensorName(index));
  }

  /// Null after a refusal. A constant is read at its first use, so an unused one does no harm.
  const Value* Resolve(int32_t index) {
    if (!slots_[index].written && slots_[index].value == nullptr) {
      const TensorEntry& tensor = subgraph_.tensors[index];
      const TensorInfo info = StoredInfoOf(tensor);
      const auto read = [&] {
        Require(!tensor.data.empty() || info.ByteSize() == 0,
                "it has no values, and no earlier operator computes it");
        return graph_.AddConstant(bytes_.ConstantAt(info, tensor.data));
      };
      Bind(index, WithContext(read, [&] { return Format("tensor '{}'", TensorName(index)); }));
    }
    return slots_[index].value;
  }

  void AddOperator(const OperatorEntry& entry) {
    const OperatorCode& code = model_.codes[entry.code];
    // An operator has no name of its own, so it goes by its first output's.
    const std::string name = entry.outputs.empty() ? code.name : TensorName(entry.outputs[0]);
    Values outputs;
    if (IsKnown(code, options_)) {
      refusals_.Try(Format("node '{}'", name), code.name, [&] {
        graph_.BeginSource(name, code.name);
        outputs = Translate(entry, code);
      });
    }
    for (size_t slot = 0; slot < entry.outputs.size(); ++slot) {
      const int32_t index = entry.outputs[slot];
      MarkWritten(index);
      if (!outputs.empty()) {
        Bind(index, outputs[slot]);
      } else {
        // After a refusal, a stand-in lets the search for others go on.
        refusals_.Try(Format("tensor '{}'", TensorName(index)), "",
                      [&] { AddInput(index, TensorName(index)); });
      }
    }
  }

  /// The outputs as the file declares them, or none if an input was refused.
  Values Translate(const OperatorEntry& entry, const OperatorCode& code) {
    Values inputs;
    for (const int32_t index : entry.inputs) {
      inputs.push_back(index < 0 ? nullptr : Resolve(index));
      if (index >= 0 && inputs.back() == nullptr) {
        return {};
      }
    }
    const Translation* translation = FindTranslation(code);
    const auto custom = options_.custom_operators.find(code.name);
    Node node(graph_, model_, subgraph_, entry,
              translation != nullptr ? translation->options : OptionsType::None, inputs);
    Values outputs;
    if (translation != nullptr) {
      outputs = translation->translate(node);
      node.RequireAllRead();
    } else {
      RequireSupported(entry.options.FieldCount() == 0,
                       "built-in options cannot be given to a custom operator");
      const Operator op = custom->second({.options = entry.custom_options});
      const bool chooses = op.GetDefinition().can_requantize;
      outputs =
          node.AddLayer(op, inputs, chooses ? std::optional(node.OutputEncoding()) : std::nullopt);
    }
    Require(outputs.size() == entry.outputs.size(), "it lists {} outputs, and computes {}",
            entry.outputs.size(), outputs.size());
    for (size_t slot = 0; slot < outputs.size(); ++slot) {
      const Encoding declared = EncodingOf(subgraph_.tensors[entry.outputs[slot]]);
      Require(TypeOf(outputs[slot]) == declared.type,
              "output {} is declared as {}, and computed as {}", slot, declared.type,
              TypeOf(outputs[slot]));
      outputs[slot] = node.Reinterpret(outputs[slot], declared);
    }
    return outputs;
  }

  const ModelBytes& bytes_;
  const Model& model_;
  const Subgraph& subgraph_;
  const LoadOptions& options_;
  Refusals& refusals_;
  std::vector<Slot> slots_;
  Graph graph_;
};

}  // namespace

bool IsModel(std::string_view contents) {
  // The identifier follows the offset of the root table.
  return contents.size() >= 8 && contents.substr(4, 4) == "TFL3";
}

Graph Read(const ModelBytes& model, const LoadOptions& options) {
  // A FlatBuffer's offsets are read in place, so a misaligned one is copied.
  const bool aligned = reinterpret_cast<uintptr_t>(model.Bytes().data()) % alignof(uint64_t) == 0;
  const ModelBytes bytes = aligned ? model : ModelBytes(model.Bytes(), nullptr);
  const Model parsed = ParseModel(bytes.Bytes());
  Refusals refusals;
  ListUnknownOperators(parsed, parsed.subgraphs[0], options, refusals);
  // Only an operator that was just refused can call another subgraph.
  for (size_t index = 1; refusals.Any() && index < parsed.subgraphs.size(); ++index) {
    ListUnknownOperators(parsed, parsed.subgraphs[index], options, refusals);
  }
  Graph graph = SubgraphReader(bytes, parsed, parsed.subgraphs[0], options, refusals).Read();
  refusals.ThrowIfAny();
  graph.EditAnnotations() = AnnotationsOf(parsed);
  return graph;
}

}  // namespace tenon::tflite

// An Arm NN model's ports, the walk over its layers, and the search for all that must be refused.
#include "formats/armnn/reader.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "formats/armnn/node.h"
#include "formats/refusals.h"
#include "ops/axes.h"

namespace tenon::armnn {
namespace {

const Translation& FindTranslation(std::string_view type) {
  for (const Translations family : {kElementwiseLayers, kImageLayers, kLstmLayers, kMovementLayers,
                                    kReductionLayers, kWeightedLayers}) {
    for (const Translation& translation : family) {
      if (translation.type == type) {
        return translation;
      }
    }
  }
  Fail(ErrorCode::Unsupported, "the layer type {} is not supported", type);
}

bool MayAgree(const Shape& a, const Shape& b) {
  return !a.HasRank() || !b.HasRank() || std::ranges::equal(a, b, MayBeEqual);
}

/// The source's bytes under the description that an input slot puts in place of the source's.
Term Override(Term x, const Shape& written, const TensorEntry& seen) {
  const Shape& shape = seen.stored.shape;
  if (!shape.HasRank() || shape == written) {
    return Relabel(x, seen.GetEncoding());
  }
  if (x->Info().quantization.IsPerAxis()) {
    x = Relabel(x, {x.Type()});
  }
  // Most only add axes for a broadcast, which suits any other shape that the source is given.
  const int added = shape.Rank() - written.Rank();
  const bool adds_axes = written.HasRank() && added > 0 &&
                         std::count(shape.begin(), shape.begin() + added, 1) == added &&
                         std::equal(written.begin(), written.end(), shape.begin() + added);
  std::vector<int64_t> axes(adds_axes ? added : 0);
  std::iota(axes.begin(), axes.end(), 0);
  x = adds_axes ? x.Unsqueeze(axes) : x.Reshape(std::vector<Extent>(shape.begin(), shape.end()));
  return Relabel(x, seen.GetEncoding());
}

class ModelReader {
 public:
  ModelReader(const Reading& reading, const LoadOptions& options)
      : reading_(reading), layers_(reading.model.layers), options_(options) {
    for (const LayerEntry& layer : layers_) {
      outputs_.emplace_back(layer.outputs.size());
      for (const InputSlot& input : layer.inputs) {
        used_.emplace(input.layer, input.output);
      }
    }
  }

  Graph Read() {
    ForEachPort("Input", "input", [&](size_t at, const std::string& name) { AddInput(at, name); });
    for (const size_t position : reading_.model.order) {
      const LayerEntry& layer = layers_[position];
      if (layer.type != "Input" && layer.type != "Output" &&
          !refusals_.Try("layer", layer.Label(), layer.type, [&] { AddLayer(position); })) {
        refusals_.Try("layer", layer.Label(), "", [&] { AddStandIns(position); });
      }
    }
    ForEachPort("Output", "output",
                [&](size_t at, const std::string& name) { AddOutput(layers_[at], name); });
    refusals_.ThrowIfAny(options_);
    Require(!graph_.OutputPorts().empty(), "it has no outputs");
    graph_.EditAnnotations() = {metadata_, {}};
    return std::move(graph_);
  }

 private:
  /// A port has its layer's name if that tells it from the others, and else its binding id.
  void ForEachPort(std::string_view type, std::string_view side,
                   const std::function<void(size_t, const std::string&)>& add) {
    std::map<std::string, int> uses;
    for (const LayerEntry& layer : layers_) {
      uses[layer.name] += layer.type == type ? 1 : 0;
    }
    std::set<int32_t> bindings;
    for (size_t position = 0; position < layers_.size(); ++position) {
      const LayerEntry& layer = layers_[position];
      if (layer.type != type) {
        continue;
      }
      Require(bindings.insert(layer.binding).second, "two {}s have the binding id {}", side,
              layer.binding);
      metadata_[Format("armnn.{}.{}.id", side, bindings.size() - 1)] = Format("{}", layer.binding);
      std::string name = layer.name;
      if (name.empty() || uses[name] > 1) {
        name = Format("{}_{}", side, layer.binding);
        while (uses[name] == 1) {
          name += '_';
        }
      }
      refusals_.Try(side, name, "", [&] { add(position, name); });
    }
  }

  const Value* AddPort(const std::string& name, const TensorEntry& tensor, const Shape& shape) {
    const Encoding encoding = tensor.GetEncoding();
    return graph_.AddInput({name, {encoding.type, shape, encoding.quantization}});
  }

  void AddInput(size_t position, const std::string& name) {
    const LayerEntry& layer = layers_[position];
    Require(layer.outputs.size() == 1, "it has {} slots, and must have one", layer.outputs.size());
    const TensorEntry tensor =
        ParseTensor(layer.outputs[0]).value_or(TensorEntry{{DataType::Float32, Shape::Unranked()}});
    const auto given = options_.input_shapes.find(name);
    const Shape& shape = given != options_.input_shapes.end() ? given->second : tensor.stored.shape;
    outputs_[position][0] = {AddPort(name, tensor, shape), tensor};
  }

  void AddOutput(const LayerEntry& layer, const std::string& name) {
    Require(layer.inputs.size() == 1, "it has {} slots, and must have one", layer.inputs.size());
    if (HasInputs(layer)) {
      graph_.BeginSource(name, layer.type);
      graph_.AddOutput(name, Resolve(layer.inputs[0]).value);
    }
  }

  /// Only a refusal leaves a layer without them.
  bool HasInputs(const LayerEntry& layer) const {
    return std::ranges::all_of(layer.inputs, [&](const InputSlot& input) {
      return outputs_[input.layer][input.output].value != nullptr;
    });
  }

  Operand Resolve(const InputSlot& input) {
    const Operand& source = outputs_[input.layer][input.output];
    const std::optional<TensorEntry> seen = ParseTensor(input.overridden);
    if (!seen) {
      return source;
    }
    const bool is_stale = reading_.is_reshaped && source.declared;
    const Shape& written = is_stale ? source.declared->stored.shape : ShapeOf(source.value);
    Lowering lowering(graph_);
    return {Override({lowering, source.value}, written, *seen), seen};
  }

  void AddLayer(size_t position) {
    const LayerEntry& layer = layers_[position];
    const Translation& translation = FindTranslation(layer.type);
    if (!HasInputs(layer)) {
      return AddStandIns(position);
    }
    graph_.BeginSource(layer.Label(), layer.type);
    std::vector<Operand> inputs;
    inputs.reserve(layer.inputs.size());
    for (const InputSlot& input : layer.inputs) {
      inputs.push_back(Resolve(input));
    }
    Node node(graph_, reading_, layer, std::move(inputs));
    const Values results = translation.translate(node);
    node.RequireAllRead(translation.fields);
    Require(results.size() == layer.outputs.size(), "it has {} outputs, and must have {}",
            layer.outputs.size(), results.size());
    for (int slot = 0; slot < node.OutputCount(); ++slot) {
      Operand output{results[slot], node.Output(slot)};
      // Applications describe the states that they do not read as they like, and Arm NN lets them.
      if (output.declared && (results.size() == 1 || used_.contains({position, slot}))) {
        output.value = Conform({node, output.value}, *output.declared);
      }
      if (!output.declared && layer.type == "Constant") {
        output.declared = ParseConstant(layer.table.Table(1)).tensor;
      }
      graph_.NameValue(output.value, OutputName(layer, slot));
      outputs_[position][slot] = std::move(output);
    }
  }

  Term Conform(Term x, const TensorEntry& declared) const {
    const Shape& shape = declared.stored.shape;
    if (shape == Shape{1}) {
      x = AtLeastVector(x);
    } else if (shape == Shape() && ShapeOf(x) == Shape{1}) {
      x = x.Reshape({});
    }
    Require(reading_.is_reshaped || MayAgree(ShapeOf(x), shape),
            "it computes the shape {}, and declares {}", ShapeOf(x), shape);
    return Convert(x, declared.GetEncoding());
  }

  /// After a refusal, they let the search for others go on.
  void AddStandIns(size_t position) {
    const LayerEntry& layer = layers_[position];
    for (size_t slot = 0; slot < layer.outputs.size(); ++slot) {
      const std::optional<TensorEntry> tensor = ParseTensor(layer.outputs[slot]);
      if (tensor && tensor->stored.shape.HasRank()) {
        outputs_[position][slot] = {AddPort(OutputName(layer, slot), *tensor, tensor->stored.shape),
                                    tensor};
      }
    }
  }

  static std::string OutputName(const LayerEntry& layer, size_t slot) {
    return slot == 0 ? layer.Label() : Format("{}:{}", layer.Label(), slot);
  }

  const Reading& reading_;
  const std::vector<LayerEntry>& layers_;
  const LoadOptions& options_;
  Graph graph_;
  Refusals refusals_;
  std::map<std::string, std::string> metadata_{{"format", "armnn"}};
  /// By layer and slot.
  std::vector<std::vector<Operand>> outputs_;
  std::set<std::pair<size_t, size_t>> used_;
};

/// Whether the file starts with a FlatBuffer's table of three or four offsets, as the schema's root
/// is. It looks no further, so that a truncated model is still reported as one.
bool StartsWithGraph(const ModelBytes& model) {
  // Only padding and the table's own list of fields can come before it.
  constexpr int64_t kLatestStart = 32;
  const int64_t root = model.NumberAt<uint32_t>(0);
  const int64_t vtable = root - model.NumberAt<int32_t>(root);
  // A vtable has its own size, its table's, and then the place of each field.
  const int64_t fields = model.NumberAt<uint16_t>(vtable) / 2 - 2;
  bool fits = root % 4 == 0 && root <= kLatestStart && (fields == 3 || fields == 4);
  for (int64_t field = 0; fits && field < fields; ++field) {
    const int64_t place = model.NumberAt<uint16_t>(vtable + 4 + 2 * field);
    fits = place > 0 && place % 4 == 0 && place <= 4 * fields;
  }
  return fits;
}

}  // namespace

bool IsModel(const ModelBytes& model) {
  const std::string_view contents = model.Text();
  if (contents.size() < 8) {
    return false;
  }
  // The schema has an identifier, which Arm NN's own serializer leaves out.
  const std::string_view identifier = contents.substr(4, 4);
  const bool is_text =
      std::ranges::all_of(identifier, [](char letter) { return letter >= ' ' && letter <= '~'; });
  return is_text ? identifier == "ARMN" : StartsWithGraph(model);
}

Graph Read(const ModelBytes& model, const LoadOptions& options) {
  Require(options.signature.empty(), "an Arm NN model has no signatures");
  const Model parsed = ParseModel(model);
  const Reading reading{model, parsed, !options.input_shapes.empty()};
  return ModelReader(reading, options).Read();
}

}  // namespace tenon::armnn

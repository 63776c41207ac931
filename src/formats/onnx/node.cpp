#include "formats/onnx/node.h"

#include <algorithm>

#include "formats/onnx/scope.h"
#include "formats/onnx/sparse.h"
#include "formats/onnx/tensors.h"

namespace tenon::onnx {
namespace {

int ToAxis(std::string_view name, int64_t value) {
  Require(std::in_range<int>(value), "{}={} is not an axis", name, value);
  return static_cast<int>(value);
}

}  // namespace

Node::Node(Scope& scope, Block& block, const NodeProto& proto, Items inputs)
    : Lowering(block.GetGraph()),
      scope_(scope),
      block_(block),
      proto_(proto),
      opset_(scope.Opset()),
      inputs_(std::move(inputs)),
      inputs_read_(inputs_.size()),
      attributes_read_(proto.attributes.size()) {
  if (opset_ < 6) {
    Ignore("consumed_inputs");  // A hint about reusing memory.
  }
}

Item Node::ItemInput(int slot) {
  Require(HasInput(slot), "input {} is missing", slot);
  inputs_read_[slot] = true;
  return inputs_[slot];
}

Items Node::ItemInputs(int first) {
  Items items;
  for (int slot = first; slot < InputCount(); ++slot) {
    items.push_back(ItemInput(slot));
  }
  return items;
}

Item Node::SequenceInput(int slot) {
  const Item item = ItemInput(slot);
  Require(item.IsSequence(), "it is not given a sequence");
  return Unwrap(block_, item);
}

Term Node::Input(int slot) {
  const Term tensor = AsTensor(block_, ItemInput(slot));
  inputs_[slot] = {tensor};  // An optional is checked only once.
  return tensor;
}

Term Node::FloatInput(int slot) {
  const Term x = Input(slot);
  Require(IsFloat(x.Type()), "it takes floats, not {}", x.Type());
  return x;
}

Term Node::OptionalInput(int slot) {
  return HasInput(slot) ? Input(slot) : nullptr;
}

Terms Node::VariadicInputs() {
  Terms inputs;
  for (int slot = 0; slot == 0 || slot < InputCount(); ++slot) {
    inputs.push_back(Input(slot));
  }
  return inputs;
}

Term Node::AsLayer(const Operator& op, int count) {
  Values inputs(count);
  for (int slot = 0; slot < count; ++slot) {
    inputs[slot] = Input(slot);
  }
  return Add(op, std::move(inputs));
}

bool Node::IsUsed(int slot) const {
  return HasOutput(slot) && scope_.IsUsed(proto_.outputs[slot]);
}

bool Node::Has(std::string_view name) const {
  return std::ranges::find(proto_.attributes, name, &AttributeProto::name) !=
         proto_.attributes.end();
}

const AttributeProto* Node::Take(std::string_view name, AttributeType type, bool required) {
  const auto found = std::ranges::find(proto_.attributes, name, &AttributeProto::name);
  if (found == proto_.attributes.end()) {
    Require(!required, "the attribute '{}' is missing", name);
    return nullptr;
  }
  Require(type == AttributeType::Undefined || found->type == type,
          "the attribute '{}' has the wrong type", name);
  attributes_read_[found - proto_.attributes.begin()] = true;
  return &*found;
}

int64_t Node::Integer(std::string_view name, std::optional<int64_t> fallback) {
  const AttributeProto* attribute = Take(name, AttributeType::Integer, !fallback);
  return attribute != nullptr ? attribute->integers[0] : *fallback;
}

int Node::Axis(std::string_view name, std::optional<int> fallback) {
  return ToAxis(name, Integer(name, fallback));
}

bool Node::Flag(std::string_view name, bool fallback) {
  return Integer(name, fallback ? 1 : 0) != 0;
}

float Node::Float(std::string_view name, std::optional<float> fallback) {
  const AttributeProto* attribute = Take(name, AttributeType::Float, !fallback);
  return attribute != nullptr ? attribute->floats[0] : *fallback;
}

std::string_view Node::String(std::string_view name, std::optional<std::string_view> fallback) {
  const AttributeProto* attribute = Take(name, AttributeType::String, !fallback);
  return attribute != nullptr ? attribute->strings[0] : *fallback;
}

DataType Node::Type(std::string_view name, std::optional<DataType> fallback) {
  return fallback && !Has(name) ? *fallback : ToDataType(Integer(name));
}

std::vector<int64_t> Node::IntegerList(std::string_view name) {
  const AttributeProto* attribute = Take(name, AttributeType::Integers, false);
  return attribute != nullptr ? attribute->integers : std::vector<int64_t>();
}

std::vector<int> Node::AxisList(std::string_view name) {
  std::vector<int> axes;
  for (const int64_t axis : IntegerList(name)) {
    axes.push_back(ToAxis(name, axis));
  }
  return axes;
}

std::vector<float> Node::FloatList(std::string_view name) {
  const AttributeProto* attribute = Take(name, AttributeType::Floats, false);
  return attribute != nullptr ? attribute->floats : std::vector<float>();
}

std::vector<std::string_view> Node::StringList(std::string_view name) {
  const AttributeProto* attribute = Take(name, AttributeType::Strings, false);
  return attribute != nullptr ? attribute->strings : std::vector<std::string_view>();
}

Term Node::TensorAttribute(std::string_view name) {
  const AttributeProto* attribute = Take(name, AttributeType::Tensor, true);
  return AddConstant(scope_.Tensors().Read(ParseTensor(attribute->tensor)));
}

Term Node::SparseAttribute(std::string_view name) {
  const AttributeProto* attribute = Take(name, AttributeType::SparseTensor, true);
  return AddConstant(ReadSparse(scope_.Tensors(), ParseSparseTensor(attribute->tensor)));
}

const GraphProto& Node::GraphAttribute(std::string_view name) {
  const std::vector<std::string_view>& graphs = Take(name, AttributeType::Graph, true)->graphs;
  Require(graphs.size() == 1, "the attribute '{}' must hold one graph", name);
  return scope_.BodyAt(graphs[0]);
}

ValueInfoProto Node::TypeAttribute(std::string_view name) {
  return ParseType(Take(name, AttributeType::Type, true)->value_type);
}

void Node::Ignore(std::string_view name) {
  Take(name, AttributeType::Undefined, false);
}

void Node::IgnoreUnknownAttributes() {
  attributes_read_.assign(attributes_read_.size(), true);
}

Term Node::ListOperand(std::string_view name, int64_t since, int slot) {
  if (opset_ >= since) {
    return OptionalInput(slot);
  }
  return Has(name) ? Integers(IntegerList(name)) : nullptr;
}

Values Node::AsCustomLayer(const std::function<Operator(const CustomLayer&)>& make) {
  using enum AttributeType;
  CustomLayer layer;
  for (size_t index = 0; index < proto_.attributes.size(); ++index) {
    const AttributeProto& attribute = proto_.attributes[index];
    const std::string name(attribute.name);
    if (attribute.type == Integer || attribute.type == Integers) {
      layer.integers[name] = attribute.integers;
    } else if (attribute.type == Float || attribute.type == Floats) {
      layer.floats[name] = attribute.floats;
    } else if (attribute.type == String || attribute.type == Strings) {
      layer.strings[name].assign(attribute.strings.begin(), attribute.strings.end());
    } else {
      continue;
    }
    attributes_read_[index] = true;
  }
  Values inputs(inputs_.size());
  for (int slot = 0; slot < InputCount(); ++slot) {
    inputs[slot] = OptionalInput(slot);
  }
  return AddLayer(make(layer), std::move(inputs));
}

void Node::RequireAllRead() const {
  std::vector<std::string_view> unread;
  for (size_t index = 0; index < proto_.attributes.size(); ++index) {
    // Two underscores start the name of a tool's own note.
    if (!attributes_read_[index] && !proto_.attributes[index].name.starts_with("__")) {
      unread.push_back(proto_.attributes[index].name);
    }
  }
  RequireSupported(unread.empty(), "the attribute '{}' is not supported in opset {}",
                   Join(unread, "' or '"), opset_);
  for (int slot = 0; slot < InputCount(); ++slot) {
    Require(inputs_read_[slot] || !HasInput(slot), "it takes no input {} in opset {}", slot,
            opset_);
  }
}

}  // namespace tenon::onnx

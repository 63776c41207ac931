#include "formats/tflite/node.h"

#include <utility>

#include "formats/tflite/complex.h"

namespace tenon::tflite {
namespace {

bool IsInSecondUnion(OptionsType type) {
  return type > OptionsType::SecondUnion;
}

FlatTable FindOptions(const OperatorEntry& entry, OptionsType type) {
  const auto tag = static_cast<uint8_t>(type);
  if (IsInSecondUnion(type)) {
    return entry.options2_type == tag ? entry.options2 : FlatTable();
  }
  return entry.options_type == tag ? entry.options : FlatTable();
}

}  // namespace

Node::Node(Graph& graph, const Model& model, const Subgraph& subgraph, const OperatorEntry& entry,
           OptionsType options_type, Values inputs)
    : Lowering(graph),
      model_(model),
      subgraph_(subgraph),
      entry_(entry),
      options_(FindOptions(entry, options_type)),
      inputs_(std::move(inputs)),
      inputs_read_(inputs_.size()) {
  RequireComplexUnderstood(model, subgraph, entry);
  Require(!entry.outputs.empty(), "it has no outputs");
}

Term Node::Input(int slot) {
  const Term input = OptionalInput(slot);
  Require(input != nullptr, "input {} is missing", slot);
  return input;
}

Term Node::OptionalInput(int slot) {
  if (slot >= InputCount()) {
    return nullptr;
  }
  inputs_read_[slot] = true;
  RequireSupported(inputs_[slot] == nullptr || !InputEntry(slot).blocks,
                   "blockwise quantization is not supported for input {}", slot);
  return {*this, inputs_[slot]};
}

Term Node::BlockInput(int slot) {
  Require(slot < InputCount() && inputs_[slot] != nullptr, "input {} is missing", slot);
  inputs_read_[slot] = true;
  return {*this, inputs_[slot]};
}

Term Node::StoredInput(int slot) {
  const Term input = Input(slot);
  const Encoding output = OutputEncoding();
  Require(input.Type() == output.type, "input {} is {}, and the output is {}", slot, input.Type(),
          output.type);
  // Scales along an axis fit only the output's shape, so the reader attaches them afterwards.
  return input.Reinterpret(output.quantization.IsPerAxis() ? Encoding{output.type} : output);
}

Term Node::PlainInput(int slot) {
  return Input(slot).Plain();
}

Term Node::IntegerInput(int slot) {
  const Term input = Input(slot);
  Require(!IsFloat(input.Type()), "input {} is {}, and must hold integers", slot, input.Type());
  return input.Cast(DataType::Int64);
}

Term Node::IndexInput(int slot) {
  return (Input(slot).Type() == DataType::Int32 ? Input(slot) : IntegerInput(slot)).FromStart();
}

int64_t Node::InputSize(int slot, int axis) {
  const Shape& shape = ShapeOf(BlockInput(slot));
  if (axis < shape.Rank() && shape[axis] != Shape::kUnknown) {
    return shape[axis];
  }
  const std::vector<int32_t>& declared = InputEntry(slot).shape;
  Require(axis < std::ssize(declared), "input {} has no axis {}", slot, axis);
  return declared[axis];
}

const TensorEntry& Node::OutputEntry(int slot) const {
  Require(slot < OutputCount(), "it lists {} outputs, and computes more", OutputCount());
  return subgraph_.tensors[entry_.outputs[slot]];
}

std::vector<int64_t> Node::OptionList(int id) {
  const std::vector<int32_t> list = OptionListOf<int32_t>(id);
  return {list.begin(), list.end()};
}

Term Node::Compute(const Operator& op, Values inputs) {
  const TensorInfo& input = inputs[0]->Info();
  const Encoding output = OutputEncoding();
  RequireSupported(input.type == output.type || (input.quantization && output.quantization),
                   "an input of {} with an output of {} is not supported", input.type, output.type);
  Require(!input.quantization == !output.quantization, "the input has {}, and the output has {}",
          input.quantization, output.quantization);
  return Add(op, std::move(inputs), output);
}

Term Node::Activate(const Term& x, int id) {
  switch (ReadActivation(id)) {
    case Activation::None:
      return x;
    case Activation::Relu:
      return x.Apply(ops::Clamp{.lowest = 0});
    case Activation::ReluMinus1To1:
      return x.Apply(ops::Clamp{-1, 1});
    case Activation::Relu6:
      return x.Apply(ops::Clamp{0, 6});
    default:
      // The output's encoding could not hold the value before the activation.
      RequireSupported(IsFloat(x.Type()), "the fused activation TANH is not supported for {}",
                       x.Type());
      return x.Apply(ops::UnaryFunction::Tanh);
  }
}

ops::Padding Node::ReadPadding() {
  enum class Padding : int8_t { Same, Valid };
  const auto padding = Option(Field<Padding>{0});
  Require(padding == Padding::Same || padding == Padding::Valid, "there is no padding number {}",
          static_cast<int>(padding));
  return padding == Padding::Same ? ops::Padding::SameUpper : ops::Padding::Explicit;
}

void Node::Update(int slot, const Value* value) {
  if (slot != kOwnState) {
    Input(slot);
    Require(InputEntry(slot).is_variable, "input {} must be a variable tensor", slot);
  }
  updates_.emplace_back(slot, value);
}

void Node::RequireAllRead() const {
  for (const FlatTable* given : {&entry_.options, &entry_.options2}) {
    const int count = given->FieldCount();
    for (int id = 0; id < count; ++id) {
      if (given->Has(id)) {
        Require(options_.Has(id), "it has the options of another operator");
        RequireSupported(std::cmp_less(id, options_read_.size()) && options_read_[id],
                         "field {} of its options is not supported", id);
      }
    }
  }
  for (int slot = 0; slot < InputCount(); ++slot) {
    Require(inputs_read_[slot] || inputs_[slot] == nullptr, "it takes no input {}", slot);
  }
}

}  // namespace tenon::tflite

#include "formats/tflite/node.h"

#include <utility>

#include "formats/tflite/complex.h"
#include "formats/tflite/subgraph.h"

namespace tenon::tflite {

Term Activate(const Term& x, Activation activation) {
  RequireKnown(activation, Activation::Tanh, "fused activation");
  switch (activation) {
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
      return x.Apply(Tanh);
  }
}

Node::Node(SubgraphReader& reader, const OperatorEntry& entry, OptionsTag options, Values inputs)
    : Lowering(reader.GetBlock().GetGraph()),
      reader_(reader),
      subgraph_(reader.GetSubgraph()),
      entry_(entry),
      options_(entry.FindOptions(options).value_or(FlatTable())),
      inputs_(std::move(inputs)),
      inputs_read_(inputs_.size()) {
  RequireComplexUnderstood(GetModel(), subgraph_, entry);
  Require(!entry.outputs.empty(), "it has no outputs");
}

const Model& Node::GetModel() const {
  return reader_.GetReading().model;
}

Term Node::Input(int slot) {
  const Term input = OptionalInput(slot);
  Require(input != nullptr, "input {} is missing", slot);
  return input;
}

Term Node::Input(int slot, int rank, std::string_view role) {
  const Term input = Input(slot);
  RequireRank(input, rank, role);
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

Term Node::Compute(const Operator& op, Values inputs) {
  const TensorInfo& input = inputs[0]->Info();
  const Encoding output = OutputEncoding();
  RequireSupported(input.type == output.type || (input.quantization && output.quantization),
                   "an input of {} with an output of {} is not supported", input.type, output.type);
  Require(!input.quantization == !output.quantization, "the input has {}, and the output has {}",
          input.quantization, output.quantization);
  return Add(op, std::move(inputs), output);
}

ops::Padding Node::ReadPadding() {
  enum class Padding : int8_t { Same, Valid };
  const auto [padding] = Options<Padding>();
  Require(padding == Padding::Same || padding == Padding::Valid, "there is no padding number {}",
          static_cast<int>(padding));
  return padding == Padding::Same ? ops::Padding::SameUpper : ops::Padding::Explicit;
}

ops::Window Node::ReadImageWindow() {
  const auto [padding, stride_width, stride_height] = Options<Unread, int32_t, int32_t>();
  return {.strides = {stride_height, stride_width}, .padding = ReadPadding()};
}

void Node::KeepState(int slot, const Term& state) {
  if (InputEntry(slot).is_variable) {
    reader_.GetVariables().Write(reader_.VariableOf(entry_.inputs[slot]),
                                 state.Reshape({Input(slot).Sizes()}));
  }
}

Term Node::GeneratorState(const Constant& initial) {
  generator_ = &reader_.GeneratorOf(entry_, initial);
  return {*this, reader_.GetVariables().Read(*generator_)};
}

void Node::KeepGeneratorState(const Term& state) {
  reader_.GetVariables().Write(*generator_, state);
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

#include "formats/tflite/node.h"

#include <algorithm>
#include <utility>

#include "formats/tflite/complex.h"
#include "tenon/ops/assertion.h"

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

const Value* Node::Input(int slot) {
  const Value* input = OptionalInput(slot);
  Require(input != nullptr, "input {} is missing", slot);
  return input;
}

const Value* Node::OptionalInput(int slot) {
  if (slot >= InputCount()) {
    return nullptr;
  }
  inputs_read_[slot] = true;
  RequireSupported(inputs_[slot] == nullptr || !InputEntry(slot).blocks,
                   "blockwise quantization is not supported for input {}", slot);
  return inputs_[slot];
}

const Value* Node::BlockInput(int slot) {
  Require(slot < InputCount() && inputs_[slot] != nullptr, "input {} is missing", slot);
  inputs_read_[slot] = true;
  return inputs_[slot];
}

const Value* Node::StoredInput(int slot) {
  const Value* input = Input(slot);
  const Encoding output = OutputEncoding();
  Require(TypeOf(input) == output.type, "input {} is {}, and the output is {}", slot, TypeOf(input),
          output.type);
  // Scales along an axis fit only the output's shape, so the reader attaches them afterwards.
  return Reinterpret(input, output.quantization.IsPerAxis() ? Encoding{output.type} : output);
}

const Value* Node::PlainInput(int slot) {
  const Value* input = Input(slot);
  return Reinterpret(input, {TypeOf(input)});
}

const Value* Node::IntegerInput(int slot) {
  const Value* input = Input(slot);
  Require(!IsFloat(TypeOf(input)), "input {} is {}, and must hold integers", slot, TypeOf(input));
  return Cast(input, DataType::Int64);
}

const Value* Node::IndexInput(int slot) {
  const Value* indices = TypeOf(Input(slot)) == DataType::Int32 ? Input(slot) : IntegerInput(slot);
  return Checked(indices, Compare(ops::Relation::GreaterOrEqual, indices, 0.0),
                 "an index is negative");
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

const Value* Node::Compute(const Operator& op, Values inputs) {
  const TensorInfo& input = inputs[0]->Info();
  const Encoding output = OutputEncoding();
  RequireSupported(input.type == output.type || (input.quantization && output.quantization),
                   "an input of {} with an output of {} is not supported", input.type, output.type);
  Require(!input.quantization == !output.quantization, "the input has {}, and the output has {}",
          input.quantization, output.quantization);
  return Add(op, std::move(inputs), output);
}

const Value* Node::Activate(const Value* x, int id) {
  enum class Activation : int8_t { None, Relu, ReluMinus1To1, Relu6, Tanh };
  const auto activation = Option(Field<Activation>{id});
  switch (activation) {
    case Activation::None:
      return x;
    case Activation::Relu:
      return Add(ops::Clamp{.lowest = 0}, {x});
    case Activation::ReluMinus1To1:
      return Add(ops::Clamp{-1, 1}, {x});
    case Activation::Relu6:
      return Add(ops::Clamp{0, 6}, {x});
    case Activation::Tanh:
      // The output's encoding could not hold the value before the activation.
      RequireSupported(IsFloat(TypeOf(x)), "the fused activation TANH is not supported for {}",
                       TypeOf(x));
      return Unary(ops::UnaryFunction::Tanh, x);
  }
  Fail(ErrorCode::Unsupported, "fused activation number {} is not supported",
       static_cast<int>(activation));
}

ops::Padding Node::ReadPadding() {
  enum class Padding : int8_t { Same, Valid };
  const auto padding = Option(Field<Padding>{0});
  Require(padding == Padding::Same || padding == Padding::Valid, "there is no padding number {}",
          static_cast<int>(padding));
  return padding == Padding::Same ? ops::Padding::SameUpper : ops::Padding::Explicit;
}

const Value* Node::Checked(const Value* value, const Value* condition, std::string_view problem) {
  if (condition->GetConstant() == nullptr) {
    return Add(ops::Assert{std::string(problem)}, {value, condition});
  }
  const Tensor flags = condition->GetConstant()->Load();
  Require(std::ranges::all_of(flags.As<bool>(), std::identity()), "{}", problem);
  return value;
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

#include "formats/tflite/subgraph.h"

#include <algorithm>

#include "formats/tflite/constants.h"

namespace tenon::tflite {
namespace {

const Translation* FindTranslation(const OperatorCode& code) {
  for (const Translations family :
       {kAudioOperators,       kComplexOperators,   kConversionOperators,   kDetectionOperators,
        kElementwiseOperators, kImageOperators,     kIndexingOperators,     kLogicOperators,
        kLookupOperators,      kLstmOperators,      kMovementOperators,     kRandomOperators,
        kRecurrentOperators,   kReductionOperators, kReshapingOperators,    kScatteringOperators,
        kSlicingOperators,     kStablehloOperators, kStridedSliceOperators, kWeightedOperators}) {
    for (const Translation& translation : family) {
      if (translation.name == code.name && translation.is_custom == code.is_custom) {
        return &translation;
      }
    }
  }
  return nullptr;
}

const ControlTranslation* FindControl(const OperatorCode& code) {
  const auto found = std::ranges::find(kControlOperators, code.name, &ControlTranslation::name);
  return found != kControlOperators.end() && !code.is_custom ? &*found : nullptr;
}

}  // namespace

Reading::Reading(const Model& parsed, const LoadOptions& load_options)
    : model(parsed), options(load_options) {
  for (const OperatorCode& code : model.codes) {
    meanings.push_back({FindTranslation(code), FindControl(code)});
  }
}

bool Reading::IsKnown(size_t code) const {
  return meanings[code].translation != nullptr || meanings[code].control != nullptr ||
         options.custom_operators.contains(model.codes[code].name);
}

std::vector<int32_t> Reading::CalledSubgraphs(const OperatorEntry& entry) const {
  const ControlTranslation* control = meanings[entry.code].control;
  if (control == nullptr || control->callees == nullptr) {
    return {};
  }
  const std::optional<FlatTable> table = entry.FindOptions(control->options);
  Require(table.has_value(), "{} has the options of another operator", control->name);
  return control->callees(*table);
}

Constant Reading::ReadConstant(const TensorEntry& tensor) {
  const TensorInfo info = StoredInfoOf(tensor);
  if (tensor.sparsity) {
    return DecodeConstant(model.file, tensor);  // The same values may lie in other places.
  }
  Require(!tensor.data.empty() || info.ByteSize() == 0,
          "it has no values, and no earlier operator computes it");
  const auto [first, last] = constants.equal_range(tensor.data.data());
  const auto same =
      std::find_if(first, last, [&](const auto& entry) { return entry.second.Info() == info; });
  if (same != last) {
    return same->second;
  }
  return constants.emplace(tensor.data.data(), DecodeConstant(model.file, tensor))->second;
}

SubgraphReader::SubgraphReader(Reading& reading, const Subgraph& subgraph, Block& block,
                               Variables& variables)
    : reading_(reading),
      subgraph_(subgraph),
      block_(block),
      variables_(variables),
      operands_(subgraph.tensors.size()) {}

std::string_view SubgraphReader::NameOf(const OperatorEntry& entry) const {
  return entry.outputs.empty() ? std::string_view(reading_.model.codes[entry.code].name)
                               : TensorName(entry.outputs[0]);
}

std::string_view SubgraphReader::TensorName(int32_t index) const {
  const TensorEntry& tensor = subgraph_.tensors[index];
  if (tensor.name.empty() && tensor.given_name.empty()) {
    tensor.given_name = Format("tensor_{}", index);
  }
  return tensor.name.empty() ? tensor.given_name : tensor.name;
}

Variable& SubgraphReader::VariableOf(int32_t index) {
  const TensorEntry& tensor = subgraph_.tensors[index];
  Variable& variable = reading_.variables.Find(
      Format("tensor {} of {}", index, &subgraph_ - reading_.model.subgraphs.data()),
      std::string(TensorName(index)));
  if (!variable.info) {
    Variables::Declare(variable, StoredInfoOf(tensor));
    variable.initial = tensor.data.empty() ? variable.initial : reading_.ReadConstant(tensor);
  }
  return variable;
}

Variable& SubgraphReader::GeneratorOf(const OperatorEntry& entry, const Constant& initial) {
  Variable& variable =
      reading_.variables.Find(Format("operator {} of {}", &entry - subgraph_.operators.data(),
                                     &subgraph_ - reading_.model.subgraphs.data()),
                              std::string(NameOf(entry)));
  variable.role = PortRole::Generator;
  variable.info = initial.Info();
  variable.initial = variable.initial.value_or(initial);
  return variable;
}

const Value* SubgraphReader::AsDeclared(const Value* value, int32_t index) {
  const Encoding declared = EncodingOf(subgraph_.tensors[index]);
  Require(TypeOf(value) == declared.type, "tensor '{}' is declared as {}, and computed as {}",
          TensorName(index), declared.type, TypeOf(value));
  return Term(block_, value).Reinterpret(declared);
}

void SubgraphReader::Bind(int32_t index, Operand operand) {
  Operand& slot = operands_[index];
  Require(slot.value == nullptr && slot.variable == nullptr, "tensor '{}' is defined twice",
          TensorName(index));
  if (operand.value != nullptr) {
    operand.value = AsDeclared(operand.value, index);
    if (subgraph_.tensors[index].is_variable) {
      variables_.Write(VariableOf(index), operand.value);
      return;
    }
    if (publishes_names_) {
      block_.GetGraph().NameValue(operand.value, TensorName(index));
    }
  }
  slot = operand;
}

Operand SubgraphReader::Resolve(int32_t index) {
  const auto read = [&] {
    const TensorEntry& tensor = subgraph_.tensors[index];
    if (tensor.is_variable) {
      return Operand{variables_.Read(VariableOf(index))};
    }
    if (operands_[index].value == nullptr && operands_[index].variable == nullptr) {
      Bind(index, {block_.AddConstant(reading_.ReadConstant(tensor))});
    }
    return operands_[index];
  };
  return WithContext(read, [&] { return Format("tensor '{}'", TensorName(index)); });
}

Values SubgraphReader::Translate(const OperatorEntry& entry, const OperatorCode& code,
                                 const OperandList& operands) {
  Values inputs;
  inputs.reserve(operands.size());
  for (const Operand& operand : operands) {
    Require(operand.variable == nullptr, "it is given a variable's handle in place of a tensor");
    inputs.push_back(operand.value);
  }
  const Translation* translation = reading_.meanings[entry.code].translation;
  Node node(*this, entry, translation != nullptr ? translation->options : OptionsTag(), inputs);
  if (translation == nullptr) {
    RequireSupported(entry.options.FieldCount() == 0,
                     "built-in options cannot be given to a custom operator");
    const Operator op =
        reading_.options.custom_operators.at(code.name)({.options = entry.custom_options});
    const bool chooses = op.GetDefinition().can_requantize;
    return node.AddLayer(op, inputs, chooses ? std::optional(node.OutputEncoding()) : std::nullopt);
  }
  Values outputs = translation->translate(node);
  node.RequireAllRead();
  return outputs;
}

void SubgraphReader::AddOperator(const OperatorEntry& entry) {
  reading_.expansion.CountOperator(entry.inputs.size() + entry.outputs.size());
  const OperatorCode& code = reading_.model.codes[entry.code];
  Require(reading_.IsKnown(entry.code), "the operator is not known");
  OperandList inputs;
  inputs.reserve(entry.inputs.size());
  for (const int32_t index : entry.inputs) {
    inputs.push_back(index < 0 ? Operand() : Resolve(index));
  }
  block_.GetGraph().BeginSource(std::string(NameOf(entry)), code.name);
  OperandList outputs;
  if (const ControlTranslation* control = reading_.meanings[entry.code].control) {
    outputs = control->translate(*this, entry, inputs);
  } else {
    for (const Value* output : Translate(entry, code, inputs)) {
      outputs.push_back({output});
    }
  }
  Require(outputs.size() == entry.outputs.size(), "it lists {} outputs, and computes {}",
          entry.outputs.size(), outputs.size());
  for (size_t slot = 0; slot < outputs.size(); ++slot) {
    Bind(entry.outputs[slot], outputs[slot]);
  }
}

OperandList SubgraphReader::Call(const OperandList& inputs) {
  const Expansion::Level level(reading_.expansion);
  Require(inputs.size() == subgraph_.inputs.size(), "its subgraph takes {} inputs, and is given {}",
          subgraph_.inputs.size(), inputs.size());
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    Require(inputs[slot].value || inputs[slot].variable, "input {} is missing", slot);
    Bind(subgraph_.inputs[slot], {block_.Capture(inputs[slot].value), inputs[slot].variable});
  }
  for (const OperatorEntry& entry : subgraph_.operators) {
    WithContext([&] { AddOperator(entry); },
                [&] {
                  return Format("node '{}' ({})", NameOf(entry),
                                reading_.model.codes[entry.code].name);
                });
  }
  OperandList outputs;
  for (const int32_t index : subgraph_.outputs) {
    outputs.push_back(Resolve(index));
  }
  return outputs;
}

}  // namespace tenon::tflite

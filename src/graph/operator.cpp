#include "tenon/operator.h"

#include "base/check.h"
#include "tenon/backend/layer.h"

namespace tenon {
namespace {

const std::string kNoName;

}  // namespace

const TensorView& Operands::operator[](int index) const {
  Require(Has(index), "input {} is missing", index);
  return *Find(index);
}

std::string Operator::Describe() const {
  return definition_->describe != nullptr ? definition_->describe(*this)
                                          : std::string(definition_->name);
}

void Operator::RequireDefinition(const OperatorDefinition& definition) const {
  Require(definition_ == &definition, "the operator is {}, not {}", definition_->name,
          definition.name);
}

// The boundary layers have no rule or kernel: only `Graph` makes them, and nothing runs them.

const OperatorDefinition& ops::Input::Definition() {
  static constexpr OperatorDefinition kDefinition{
      .name = "Input", .required_inputs = 0, .max_inputs = 0};
  return kDefinition;
}

const OperatorDefinition& ops::Output::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "Output"};
  return kDefinition;
}

const std::string& Value::Name() const {
  return name_ != nullptr ? *name_ : kNoName;
}

void Layer::FailOnOutput(int slot) const {
  Fail(ErrorCode::InvalidArgument, "{} has no output {}", *this, slot);
}

std::string ToString(const Layer& layer) {
  return Format("layer '{}' ({})", layer.Name(), layer.Op().Describe());
}

}  // namespace tenon

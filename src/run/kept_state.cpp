// The part of a context that keeps tensors from one run to the next: fed-back outputs, and states.
// State k is variable k.
#include <algorithm>
#include <cstring>
#include <ranges>

#include "base/check.h"
#include "graph/evaluation.h"
#include "run/interpreter.h"

namespace tenon {
namespace {

void Store(Variable& variable, const HostFactory& host, const TensorInfo& info,
           const void* values) {
  std::memcpy(variable.Hold(host, info), values, info.ByteSize());
}

}  // namespace

void Interpreter::FeedBack(int output, int input) {
  const Port& from = entry_->outputs[output];
  const Port& to = entry_->inputs[input];
  Require(from.info.type == to.info.type &&
              (!from.info.quantization || from.info.quantization == to.info.quantization),
          "output '{}' is {} with {}, and cannot be fed back to input '{}', which is {} with {}",
          from.name, from.info, from.info.quantization, to.name, to.info, to.info.quantization);
  const Carried added{entry_->first_variable + input, static_cast<int>(FirstOutput()) + output};
  std::vector<Carried>& feedback = Feedback();
  feedback.reserve(feedback.size() + 1);
  for (const Carried& pair : feedback) {
    carried_into_[pair.next] = kNoVariable;
  }
  std::erase_if(feedback, [&](const Carried& pair) { return pair.current == added.current; });
  feedback.push_back(added);
  for (const Carried& pair : std::views::reverse(feedback)) {
    carried_into_[pair.next] = pair.current;
  }
}

void Interpreter::RequireFeedbackFits() {
  for (const Carried& pair : Feedback()) {
    const Variable& output = workspace_.variables[pair.next];
    const Port& input = entry_->inputs[pair.current - entry_->first_variable];
    Require(Fits(output.Info().shape, input.info.shape),
            "{} is {}, and cannot be fed back to input '{}', which must have the shape {}",
            output.Label(), output.Info(), input.name, input.info.shape);
  }
}

void Interpreter::CarryOver() {
  std::vector<Variable>& variables = workspace_.variables;
  const bool may_copy = Control().IsSettled();
  for (const auto& [current, next] : entry_->updated_states) {
    variables[current].Follow(variables[next], may_copy);
  }
  for (const auto& [current, next] : Feedback()) {
    if (carried_into_[next] == current) {
      variables[current].Follow(variables[next],
                                may_copy && variables[current].IsSoleOwner(Inputs()));
      variables[next].Show(variables[current]);
    } else {
      variables[current].Borrow(variables[next]);
    }
  }
}

const Variable& Interpreter::DenseOutput(int output) {
  const BudgetScope budgeted(budget_.get());
  Outputs()[output].CloseGaps(Engine().host, Inputs());
  return Outputs()[output];
}

std::map<std::string, Tensor> Interpreter::SaveState() const {
  std::map<std::string, Tensor> saved;
  for (size_t index = 0; index < Engine().states.size(); ++index) {
    const Variable& variable = workspace_.variables[index];
    Tensor values(variable.Info());
    variable.CopyTo(values.MutableView().MutableData());
    saved.emplace(Engine().states[index].name, std::move(values));
  }
  return saved;
}

void Interpreter::RestoreState(const std::map<std::string, Tensor>& states) {
  const std::vector<Port>& ports = Engine().states;
  for (const auto& [name, values] : states) {
    Require(std::ranges::count(ports, name, &Port::name) > 0, "there is no state named '{}'", name);
  }
  std::vector<Variable> restored;
  for (const Port& port : ports) {
    const auto found = states.find(port.name);
    Require(found != states.end() || port.role == PortRole::RunCount, "state '{}' is missing",
            port.name);
    const Tensor values = found != states.end() ? found->second : Tensor(port.info);
    TensorInfo info = values.Info();
    info.quantization = info.quantization ? info.quantization : port.info.quantization;
    Require(Fits(info, port.info), "state '{}' must be {} with {}, and is {} with {}", port.name,
            port.info, port.info.quantization, info, info.quantization);
    CheckInfo(info);
    Store(restored.emplace_back(""), Engine().host, info, values.Data());
  }
  for (size_t index = 0; index < restored.size(); ++index) {
    workspace_.variables[index].Trade(restored[index]);
  }
}

void Interpreter::ResetState() {
  const BudgetScope budgeted(budget_.get());
  for (size_t index = 0; index < Engine().states.size(); ++index) {
    const Tensor initial = Engine().program.states[index].initial.Load();
    Variable& variable = workspace_.variables[index];
    if (variable.HeldBytes() > 0 && variable.Info() == initial.Info()) {
      Store(variable, Engine().host, initial.Info(), initial.Data());
      continue;
    }
    // If there is no memory, the state must keep what it has.
    Variable fresh("");
    Store(fresh, Engine().host, initial.Info(), initial.Data());
    variable.Trade(fresh);
  }
}

}  // namespace tenon

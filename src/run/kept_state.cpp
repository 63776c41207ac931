// The part of a context that keeps tensors from one run to the next. State k is on wire k.
#include <algorithm>
#include <cstring>

#include "base/check.h"
#include "graph/evaluation.h"
#include "run/interpreter.h"

namespace tenon {
namespace {

void Store(Wire& wire, const HostFactory& host, const TensorInfo& info, const void* values) {
  std::memcpy(wire.Hold(host, info), values, info.ByteSize());
}

}  // namespace

std::map<std::string, Tensor> Interpreter::SaveState() const {
  std::map<std::string, Tensor> saved;
  for (size_t index = 0; index < Engine().states.size(); ++index) {
    const Wire& wire = workspace_.wires[index];
    Tensor values(wire.Info());
    wire.CopyTo(values.MutableView().MutableData());
    saved.emplace(Engine().states[index].name, std::move(values));
  }
  return saved;
}

void Interpreter::RestoreState(const std::map<std::string, Tensor>& states) {
  const std::vector<Port>& ports = Engine().states;
  for (const auto& [name, values] : states) {
    Require(std::ranges::count(ports, name, &Port::name) > 0, "there is no state named '{}'", name);
  }
  std::vector<Wire> restored;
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
    workspace_.wires[index].Trade(restored[index]);
  }
}

void Interpreter::ResetState() {
  const BudgetScope budgeted(budget_.get());
  for (size_t index = 0; index < Engine().states.size(); ++index) {
    const Tensor initial = Engine().program.states[index].initial.Load();
    Wire& wire = workspace_.wires[index];
    if (wire.HeldBytes() > 0 && wire.Info() == initial.Info()) {
      Store(wire, Engine().host, initial.Info(), initial.Data());
      continue;
    }
    // If there is no memory, the state must keep what it has.
    Wire fresh("");
    Store(fresh, Engine().host, initial.Info(), initial.Data());
    wire.Trade(fresh);
  }
}

}  // namespace tenon

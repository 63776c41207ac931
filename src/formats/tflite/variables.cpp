#include "formats/tflite/variables.h"

#include <cstring>
#include <utility>

#include "base/check.h"
#include "graph/control.h"
#include "graph/evaluation.h"

namespace tenon::tflite {
namespace {

/// As LiteRT resets a variable tensor: an int8 one to its zero point, and any other to zero bytes.
Constant Zeros(const TensorInfo& info) {
  const auto make = [info] {
    Tensor zeros(info);
    if (info.type == DataType::Int8) {
      std::memset(zeros.MutableView().MutableData(), info.quantization.ZeroPoint(),
                  info.ByteSize());
    }
    return zeros;
  };
  return {info, make};
}

bool AreEqual(const Constant& a, const Constant& b) {
  return a.Info() == b.Info() &&
         std::memcmp(a.Load().Data(), b.Load().Data(), a.Info().ByteSize()) == 0;
}

/// By value id: all that a graph without inputs computes from constants and its states' first
/// values.
std::vector<std::optional<Tensor>> ComputeAll(const Graph& graph) {
  std::vector<std::optional<Tensor>> values(graph.ValueCount());
  for (const State& state : graph.States()) {
    values[graph.LayerById(state.input_layer).Output()->Id()] = state.initial.Load();
  }
  for (const Layer* layer : graph.Layers()) {
    if (layer->Op().Is<ops::Input>() || layer->Output()->GetConstant() != nullptr) {
      continue;
    }
    RequireSupported(!IsControl(*layer),
                     "a loop, or a branch on values, cannot initialize variables");
    std::vector<std::optional<Tensor>> inputs;
    for (const Value* input : layer->Inputs()) {
      const Constant* constant = input != nullptr ? input->GetConstant() : nullptr;
      inputs.push_back(constant ? constant->Load() : input ? values[input->Id()] : std::nullopt);
    }
    int slot = 0;
    for (Tensor& output : Evaluate(layer->Op(), inputs, layer->OutputEncoding())) {
      values[layer->Output(slot++)->Id()] = std::move(output);
    }
  }
  return values;
}

}  // namespace

Variable& VariableTable::Find(const std::string& key, std::string name) {
  const auto [entry, is_new] = variables_.try_emplace(key);
  if (is_new) {
    while (name.empty() || !names_.insert(name).second) {
      name += Format("_{}", names_.size());
    }
    entry->second.name = std::move(name);
  }
  return entry->second;
}

void Variables::Declare(Variable& variable, const TensorInfo& info) {
  if (!variable.info) {
    CheckInfo(info);
    variable.info = info;
    variable.initial = Zeros(info);
  }
}

const Value* Variables::StateOf(const Variable& variable) {
  const Value*& state = states_[&variable];
  if (state == nullptr) {
    state = block_.GetGraph().AddState({variable.name, *variable.info, {}, variable.role},
                                       *variable.initial);
  }
  return state;
}

const Value* Variables::Read(Variable& variable) {
  if (const auto found = written_.find(variable.name); found != written_.end()) {
    return found->second.second;
  }
  return outer_ != nullptr ? block_.Capture(outer_->Read(variable)) : StateOf(variable);
}

void Variables::Write(Variable& variable, const Value* value) {
  Require(TypeOf(value) == variable.info->type, "variable '{}' holds {}, and is given {}",
          variable.name, variable.info->type, TypeOf(value));
  written_[variable.name] = {&variable,
                             Term(block_, value).Reinterpret(variable.info->GetEncoding())};
}

bool Variables::UpdateStates() {
  bool all_fit = true;
  for (const auto& [name, write] : written_) {
    const auto& [variable, value] = write;
    all_fit = all_fit && Fits(ShapeOf(value), variable->info->shape);
    variable->info->shape = CommonShape(variable->info->shape, ShapeOf(value));
    if (all_fit) {
      StateOf(*variable);
      block_.GetGraph().UpdateState(name, value);
    }
  }
  return all_fit;
}

void Variables::Initialize() {
  const std::vector<std::optional<Tensor>> values = ComputeAll(block_.GetGraph());
  for (const auto& [name, write] : written_) {
    const auto& [variable, value] = write;
    const Constant initial =
        value->GetConstant() ? *value->GetConstant() : Constant(*values[value->Id()]);
    // Which of two initializers runs last would depend on the order in which signatures are called.
    RequireSupported(!variable->is_initialized || AreEqual(initial, *variable->initial),
                     "two subgraphs give the variable '{}' different first values", name);
    variable->initial = initial;
    variable->info =
        std::exchange(variable->is_initialized, true) ? variable->info : initial.Info();
  }
}

}  // namespace tenon::tflite

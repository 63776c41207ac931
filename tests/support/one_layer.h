#pragma once

#include <string>
#include <variant>
#include <vector>

#include "support/networks.h"

namespace tenon::testing {

/// A network of one layer, as a row in a table of cases.
struct OneLayer {
  std::string name;
  Operator op;
  /// An input of the network, a constant, or one that is left out.
  std::vector<std::variant<TensorInfo, Tensor, std::monostate>> operands;

  Network Build() const {
    Network network;
    std::vector<TensorId> ids;
    for (const auto& operand : operands) {
      const auto* info = std::get_if<TensorInfo>(&operand);
      const auto* constant = std::get_if<Tensor>(&operand);
      ids.push_back(info != nullptr       ? network.AddInput(std::to_string(ids.size()), *info)
                    : constant != nullptr ? network.AddConstant(constant->View())
                                          : TensorId());
    }
    network.AddOutput("y", network.Add(op, ids));
    return network;
  }

  std::vector<Tensor> RandomInputs() const {
    std::vector<Tensor> inputs;
    for (const auto& operand : operands) {
      if (const auto* info = std::get_if<TensorInfo>(&operand)) {
        inputs.push_back(RandomTensor(*info, inputs.size() + 1));
      }
    }
    return inputs;
  }
};

inline constexpr std::monostate kLeftOut;

inline Context ContextWith(const Engine& engine, const std::vector<Tensor>& inputs) {
  Context context = engine.CreateContext();
  for (size_t index = 0; index < inputs.size(); ++index) {
    context.SetInput(index, inputs[index].View());
  }
  return context;
}

}  // namespace tenon::testing

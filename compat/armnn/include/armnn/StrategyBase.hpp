#pragma once

#include "armnn/INetwork.hpp"

namespace armnn {

struct ThrowingStrategy {
  static void Apply(const std::string& message = "") { throw UnimplementedException(message); }
};

struct NoThrowStrategy {
  static void Apply(const std::string& /*message*/) {}
};

template <class DefaultStrategy>
class StrategyBase : public IStrategy {
 public:
  void ExecuteStrategy(const IConnectableLayer* layer, const BaseDescriptor& /*descriptor*/,
                       const std::vector<ConstTensor>& /*constants*/, const char* /*name*/,
                       LayerBindingId /*id*/ = 0) override {
    m_DefaultStrategy.Apply(GetLayerTypeAsCString(layer->GetType()));
  }

 protected:
  DefaultStrategy m_DefaultStrategy;
};

}  // namespace armnn

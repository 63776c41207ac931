#pragma once

#include <vector>

#include "armnn/Descriptors.hpp"

namespace armnn {

class IConnectableLayer;

class IStrategy {
 public:
  virtual void ExecuteStrategy(const IConnectableLayer* layer, const BaseDescriptor& descriptor,
                               const std::vector<ConstTensor>& constants, const char* name,
                               LayerBindingId id = 0) = 0;
  virtual void FinishStrategy() {}

 protected:
  virtual ~IStrategy() = default;
};

}  // namespace armnn

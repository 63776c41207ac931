#pragma once

#include "armnn/Types.hpp"

namespace armnn::experimental {

/// What one caller of `IRuntime::Execute` works in.
class IWorkingMemHandle {
 public:
  virtual ~IWorkingMemHandle() = default;

  virtual NetworkId GetNetworkId() = 0;
  virtual void Allocate() = 0;
  virtual void Free() = 0;
  virtual bool IsAllocated() = 0;
};

}  // namespace armnn::experimental

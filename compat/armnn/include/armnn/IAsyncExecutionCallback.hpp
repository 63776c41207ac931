#pragma once

#include "armnn/Types.hpp"

namespace armnn::experimental {

class IAsyncExecutionCallback {
 public:
  virtual ~IAsyncExecutionCallback() = default;
  virtual void Notify(Status status, InferenceTimingPair start_and_end) = 0;
};

using IAsyncExecutionCallbackPtr = std::shared_ptr<IAsyncExecutionCallback>;

}  // namespace armnn::experimental

#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "armnn/IAsyncExecutionCallback.hpp"
#include "armnn/IRuntime.hpp"

namespace armnn::experimental {

/// It works in a forked child, with new threads. Jobs from before the fork run only in the parent.
class Threadpool {
 public:
  using Handles = std::vector<std::shared_ptr<IWorkingMemHandle>>;

  Threadpool(size_t threads, IRuntime* runtime, Handles handles);
  Threadpool(const Threadpool&) = delete;
  Threadpool& operator=(const Threadpool&) = delete;
  ~Threadpool();

  /// One network's handles, at least one for each thread.
  void LoadMemHandles(Handles handles);
  void UnloadMemHandles(NetworkId network);
  void Schedule(NetworkId network, const InputTensors& inputs, const OutputTensors& outputs,
                QosExecPriority priority, IAsyncExecutionCallbackPtr callback);
  /// Returns once all that was scheduled has run.
  void TerminateThreadPool() noexcept;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace armnn::experimental

#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "armnn/IAsyncExecutionCallback.hpp"
#include "armnn/IRuntime.hpp"

namespace armnn::experimental {

class Threadpool {
 public:
  using Handles = std::vector<std::shared_ptr<IWorkingMemHandle>>;

  Threadpool(size_t threads, IRuntime* runtime, Handles handles);
  Threadpool(const Threadpool&) = delete;
  Threadpool& operator=(const Threadpool&) = delete;
  ~Threadpool() { TerminateThreadPool(); }

  /// One network's handles, at least one for each thread.
  void LoadMemHandles(Handles handles);
  void UnloadMemHandles(NetworkId network);
  void Schedule(NetworkId network, const InputTensors& inputs, const OutputTensors& outputs,
                QosExecPriority priority, IAsyncExecutionCallbackPtr callback);
  /// Returns once all that was scheduled has run.
  void TerminateThreadPool() noexcept;

 private:
  struct Job {
    Handles handles;
    InputTensors inputs;
    OutputTensors outputs;
    IAsyncExecutionCallbackPtr callback;
  };

  void Work(size_t index);

  IRuntime* runtime_;
  size_t thread_count_;
  std::mutex mutex_;
  std::condition_variable has_job_;
  std::map<NetworkId, Handles> handles_;
  std::multimap<QosExecPriority, Job, std::greater<>> jobs_;
  bool is_ending_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace armnn::experimental

#include "armnn/Threadpool.hpp"

#include "errors.h"

namespace armnn::experimental {

using detail::Require;

Threadpool::Threadpool(size_t threads, IRuntime* runtime, Handles handles)
    : runtime_(runtime), thread_count_(threads) {
  Require(threads > 0 && runtime != nullptr, "a thread pool needs threads and a runtime");
  LoadMemHandles(std::move(handles));
  try {
    for (size_t index = 0; index < threads; ++index) {
      threads_.emplace_back([this, index] { Work(index); });
    }
  } catch (...) {
    TerminateThreadPool();
    throw;
  }
}

void Threadpool::LoadMemHandles(Handles handles) {
  Require<RuntimeException>(handles.size() >= thread_count_,
                            "there must be a handle for each of the ", thread_count_, " threads");
  for (const std::shared_ptr<IWorkingMemHandle>& handle : handles) {
    Require<RuntimeException>(
        handle != nullptr && handle->GetNetworkId() == handles[0]->GetNetworkId(),
        "the handles must be one network's");
  }
  const NetworkId network = handles[0]->GetNetworkId();
  const std::lock_guard lock(mutex_);
  handles_[network] = std::move(handles);
}

void Threadpool::UnloadMemHandles(NetworkId network) {
  const std::lock_guard lock(mutex_);
  Require<RuntimeException>(handles_.erase(network) > 0, "the pool has no handles for network ",
                            network);
}

void Threadpool::Schedule(NetworkId network, const InputTensors& inputs,
                          const OutputTensors& outputs, QosExecPriority priority,
                          IAsyncExecutionCallbackPtr callback) {
  const std::lock_guard lock(mutex_);
  Require<RuntimeException>(!is_ending_, "the pool has been terminated");
  Require<RuntimeException>(handles_.contains(network), "the pool has no handles for network ",
                            network);
  jobs_.emplace(priority, Job{handles_[network], inputs, outputs, std::move(callback)});
  has_job_.notify_one();
}

void Threadpool::TerminateThreadPool() noexcept {
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  has_job_.notify_all();
  for (std::thread& thread : std::exchange(threads_, {})) {
    thread.join();
  }
}

void Threadpool::Work(size_t index) {
  while (true) {
    std::unique_lock lock(mutex_);
    has_job_.wait(lock, [&] { return is_ending_ || !jobs_.empty(); });
    if (jobs_.empty()) {
      return;
    }
    const Job job = std::move(jobs_.extract(jobs_.begin()).mapped());
    lock.unlock();
    const HighResolutionClock start = std::chrono::high_resolution_clock::now();
    Status status = Status::Failure;
    try {
      status = runtime_->Execute(*job.handles[index], job.inputs, job.outputs);
    } catch (const std::exception& failure) {
      ARMNN_LOG(error) << failure.what();
    }
    if (job.callback != nullptr) {
      job.callback->Notify(status, {start, std::chrono::high_resolution_clock::now()});
    }
  }
}

}  // namespace armnn::experimental

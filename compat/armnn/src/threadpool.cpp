#include "armnn/Threadpool.hpp"

#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <thread>
#include <utility>

#include "errors.h"
#include "process_mutex.h"

namespace armnn::experimental {
namespace {

using detail::Require;

struct Job {
  Threadpool::Handles handles;
  InputTensors inputs;
  OutputTensors outputs;
  IAsyncExecutionCallbackPtr callback;
};

/// One process's threads, and the jobs that wait for them. Its destructor waits for every job.
class Workers {
 public:
  Workers(size_t count, IRuntime* runtime) : runtime_(runtime) {
    for (size_t index = 0; index < count; ++index) {
      threads_.emplace_back([this, index](const std::stop_token& stop) { Work(index, stop); });
    }
  }

  /// False in a forked child, which has none of the threads and must not touch their lock or jobs.
  bool AreInThisProcess() const { return process_ == getpid(); }

  void Push(QosExecPriority priority, Job job) {
    const std::lock_guard lock(mutex_);
    jobs_.emplace(priority, std::move(job));
    has_job_.notify_one();
  }

 private:
  void Work(size_t index, const std::stop_token& stop) {
    while (true) {
      std::unique_lock lock(mutex_);
      if (!has_job_.wait(lock, stop, [&] { return !jobs_.empty(); })) {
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

  IRuntime* runtime_;
  pid_t process_ = getpid();
  std::mutex mutex_;
  std::condition_variable_any has_job_;
  std::multimap<QosExecPriority, Job, std::greater<>> jobs_;
  /// Last, so that they end before what they use.
  std::vector<std::jthread> threads_;
};

struct EndWorkers {
  void operator()(const Workers* workers) const {
    if (workers->AreInThisProcess()) {
      delete workers;
    }
  }
};

using WorkersPtr = std::unique_ptr<Workers, EndWorkers>;
using HandleMap = std::map<NetworkId, Threadpool::Handles>;

/// A fork on another thread finds the old object or the new one, and either is whole.
template <class Pointer>
void Replace(Pointer& current, Pointer next) {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  current.swap(next);
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

}  // namespace

/// A child takes `mutex` over, so what it guards is replaced and never edited.
struct Threadpool::State {
  State(size_t threads, IRuntime* owner) : thread_count(threads), runtime(owner) {}

  Workers& StartedWorkers() {
    if (workers == nullptr || !workers->AreInThisProcess()) {
      Replace(workers, WorkersPtr(new Workers(thread_count, runtime)));
    }
    return *workers;
  }

  void RequireHandles(NetworkId network) const {
    Require<RuntimeException>(handles->contains(network), "the pool has no handles for network ",
                              network);
  }

  size_t thread_count;
  IRuntime* runtime;
  detail::ProcessMutex mutex;
  std::unique_ptr<HandleMap> handles = std::make_unique<HandleMap>();
  bool is_terminated = false;
  WorkersPtr workers;
};

Threadpool::Threadpool(size_t threads, IRuntime* runtime, Handles handles)
    : state_(std::make_unique<State>(threads, runtime)) {
  Require(threads > 0 && runtime != nullptr, "a thread pool needs threads and a runtime");
  LoadMemHandles(std::move(handles));
  state_->StartedWorkers();
}

Threadpool::~Threadpool() {
  TerminateThreadPool();
}

void Threadpool::LoadMemHandles(Handles handles) {
  Require<RuntimeException>(handles.size() >= state_->thread_count,
                            "there must be a handle for each of the ", state_->thread_count,
                            " threads");
  for (const std::shared_ptr<IWorkingMemHandle>& handle : handles) {
    Require<RuntimeException>(
        handle != nullptr && handle->GetNetworkId() == handles[0]->GetNetworkId(),
        "the handles must be one network's");
  }
  const NetworkId network = handles[0]->GetNetworkId();
  const std::lock_guard lock(state_->mutex);
  auto changed = std::make_unique<HandleMap>(*state_->handles);
  (*changed)[network] = std::move(handles);
  Replace(state_->handles, std::move(changed));
}

void Threadpool::UnloadMemHandles(NetworkId network) {
  const std::lock_guard lock(state_->mutex);
  state_->RequireHandles(network);
  auto changed = std::make_unique<HandleMap>(*state_->handles);
  changed->erase(network);
  Replace(state_->handles, std::move(changed));
}

void Threadpool::Schedule(NetworkId network, const InputTensors& inputs,
                          const OutputTensors& outputs, QosExecPriority priority,
                          IAsyncExecutionCallbackPtr callback) {
  const std::lock_guard lock(state_->mutex);
  Require<RuntimeException>(!state_->is_terminated, "the pool has been terminated");
  state_->RequireHandles(network);
  state_->StartedWorkers().Push(
      priority, {state_->handles->at(network), inputs, outputs, std::move(callback)});
}

void Threadpool::TerminateThreadPool() noexcept {
  // They finish after the lock is released, since a callback may use the pool.
  WorkersPtr ending;
  const std::lock_guard lock(state_->mutex);
  state_->is_terminated = true;
  ending.swap(state_->workers);
}

}  // namespace armnn::experimental

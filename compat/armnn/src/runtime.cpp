#include <algorithm>
#include <mutex>

#include "armnn/IRuntime.hpp"
#include "errors.h"
#include "options.h"
#include "runner.h"

namespace armnn {

using namespace detail;

struct IRuntime::State {
  /// The one that `EnqueueWorkload` uses. It outlasts an unloading while someone holds it.
  std::shared_ptr<Runner> RunnerOf(NetworkId id) {
    const std::lock_guard lock(mutex);
    const auto found = networks.find(id);
    Require(found != networks.end(), "no network with the id ", id, " is loaded");
    return found->second;
  }

  DeviceSpec device;
  ProcessMutex mutex{};
  std::map<NetworkId, std::shared_ptr<Runner>> networks{};
  NetworkId next_id = 0;
};

namespace {

template <class Tensors>
std::vector<unsigned int> Import(LoadedNetwork& network, BoundTensors& list, const Tensors& tensors,
                                 MemorySource source) {
  std::vector<BoundTensor> bound;
  bound.reserve(tensors.size());
  Translated<MemoryImportException>([&] {
    for (const auto& [id, tensor] : tensors) {
      bound.push_back(network.Bind(id, tensor, source));
    }
  });
  const std::lock_guard lock(network.mutex);
  std::vector<unsigned int> ids;
  for (const BoundTensor& tensor : bound) {
    // Programs count on these ids. Without async, an import replaces the port's last one. With it,
    // each kind's ids start from 0, and cleared ones are used again.
    const auto gap = std::ranges::find_if_not(list, &std::optional<BoundTensor>::has_value);
    const size_t id = network.properties.m_AsyncEnabled ? gap - list.begin() : tensor.port;
    list.resize(std::max(list.size(), id + 1));
    list[ids.emplace_back(id)] = tensor;
  }
  return ids;
}

void Clear(LoadedNetwork& network, BoundTensors& list, const std::vector<unsigned int>& ids) {
  const std::lock_guard lock(network.mutex);
  for (const unsigned int id : ids) {
    Require(id < list.size() && list[id], "nothing is imported with the id ", id);
    list[id].reset();
  }
}

}  // namespace

IRuntime::IRuntime(const CreationOptions& options) : state_(new State{DeviceSpec(options)}) {}

IRuntime::~IRuntime() = default;

IRuntime* IRuntime::CreateRaw(const CreationOptions& options) {
  return new IRuntime(options);
}

void IRuntime::Destroy(IRuntime* runtime) {
  delete runtime;
}

const IDeviceSpec& IRuntime::GetDeviceSpec() const {
  return state_->device;
}

Status IRuntime::LoadNetwork(NetworkId& id, IOptimizedNetworkPtr network) {
  std::string error;
  return LoadNetwork(id, std::move(network), error);
}

Status IRuntime::LoadNetwork(NetworkId& id, IOptimizedNetworkPtr network, std::string& error,
                             const INetworkProperties& properties) {
  try {
    Require(network != nullptr, "the optimized network is null");
    std::unique_lock lock(state_->mutex);
    const NetworkId new_id = state_->next_id++;
    lock.unlock();
    const auto runner = std::make_shared<Runner>(
        std::make_shared<LoadedNetwork>(new_id, network->compiled_, properties));
    if (!properties.m_AsyncEnabled) {
      runner->Allocate();
    }
    if (properties.m_ProfilingEnabled) {
      network->GetProfiler()->EnableProfiling(true);
    }
    lock.lock();
    state_->networks[id = new_id] = runner;
    return Status::Success;
  } catch (const Exception& failure) {
    error = failure.what();
    ARMNN_LOG(error) << error;
    return Status::Failure;
  }
}

Status IRuntime::UnloadNetwork(NetworkId id) {
  const std::unique_lock lock(state_->mutex);
  return state_->networks.erase(id) > 0 ? Status::Success : Status::Failure;
}

TensorInfo IRuntime::GetInputTensorInfo(NetworkId id, LayerBindingId binding) const {
  const std::shared_ptr<const Compiled> compiled = state_->RunnerOf(id)->Network().compiled;
  return compiled->inputs[FindPort(compiled->inputs, binding)].info;
}

TensorInfo IRuntime::GetOutputTensorInfo(NetworkId id, LayerBindingId binding) const {
  const std::shared_ptr<const Compiled> compiled = state_->RunnerOf(id)->Network().compiled;
  return compiled->outputs[FindPort(compiled->outputs, binding)].info;
}

std::vector<ImportedInputId> IRuntime::ImportInputs(NetworkId id, const InputTensors& tensors,
                                                    MemorySource source) {
  const std::shared_ptr<Runner> runner = state_->RunnerOf(id);
  LoadedNetwork& network = runner->Network();
  return Import(network, network.imported_inputs, tensors,
                source != MemorySource::Undefined ? source : network.properties.m_InputSource);
}

std::vector<ImportedOutputId> IRuntime::ImportOutputs(NetworkId id, const OutputTensors& tensors,
                                                      MemorySource source) {
  const std::shared_ptr<Runner> runner = state_->RunnerOf(id);
  LoadedNetwork& network = runner->Network();
  return Import(network, network.imported_outputs, tensors,
                source != MemorySource::Undefined ? source : network.properties.m_OutputSource);
}

void IRuntime::ClearImportedInputs(NetworkId id, const std::vector<ImportedInputId>& imported) {
  const std::shared_ptr<Runner> runner = state_->RunnerOf(id);
  Clear(runner->Network(), runner->Network().imported_inputs, imported);
}

void IRuntime::ClearImportedOutputs(NetworkId id, const std::vector<ImportedOutputId>& imported) {
  const std::shared_ptr<Runner> runner = state_->RunnerOf(id);
  Clear(runner->Network(), runner->Network().imported_outputs, imported);
}

Status IRuntime::EnqueueWorkload(NetworkId id, const InputTensors& inputs,
                                 const OutputTensors& outputs,
                                 const std::vector<ImportedInputId>& imported_inputs,
                                 const std::vector<ImportedOutputId>& imported_outputs) {
  return state_->RunnerOf(id)->Run(inputs, outputs, imported_inputs, imported_outputs);
}

std::unique_ptr<IWorkingMemHandle> IRuntime::CreateWorkingMemHandle(NetworkId id) {
  return std::make_unique<Runner>(state_->RunnerOf(id)->Network().shared_from_this());
}

Status IRuntime::Execute(IWorkingMemHandle& handle, const InputTensors& inputs,
                         const OutputTensors& outputs,
                         const std::vector<ImportedInputId>& imported_inputs,
                         const std::vector<ImportedOutputId>& imported_outputs) {
  auto* runner = dynamic_cast<Runner*>(&handle);
  Require(runner != nullptr, "the handle is not from CreateWorkingMemHandle");
  return runner->Run(inputs, outputs, imported_inputs, imported_outputs);
}

std::shared_ptr<IProfiler> IRuntime::GetProfiler(NetworkId id) const {
  return state_->RunnerOf(id)->Network().compiled->profiler;
}

void IRuntime::RegisterDebugCallback(NetworkId id, const DebugCallbackFunction& callback) {
  const std::shared_ptr<Runner> runner = state_->RunnerOf(id);
  const std::lock_guard lock(runner->Network().mutex);
  runner->Network().debug_callback = callback;
}

}  // namespace armnn

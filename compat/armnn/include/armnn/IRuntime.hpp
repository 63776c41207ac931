#pragma once

#include <map>
#include <memory>

#include "armnn/INetwork.hpp"
#include "armnn/IWorkingMemHandle.hpp"
#include "armnn/backends/ICustomAllocator.hpp"
#include "armnn/backends/ITensorHandle.hpp"

namespace armnn {

using namespace experimental;

class IMemoryOptimizerStrategy;
class IRuntime;
using IRuntimePtr = std::unique_ptr<IRuntime, void (*)(IRuntime*)>;

struct INetworkProperties {
  INetworkProperties(bool is_async, MemorySource input_source, MemorySource output_source,
                     bool profiles = false,
                     ProfilingDetailsMethod details = ProfilingDetailsMethod::Undefined,
                     bool external_memory = false)
      : m_AsyncEnabled(is_async),
        m_ProfilingEnabled(profiles),
        m_OutputNetworkDetailsMethod(details),
        m_InputSource(input_source),
        m_OutputSource(output_source),
        m_ExternalMemoryManagementEnabled(external_memory) {}
  /// From 20.08. Host memory is always used in place where it can be.
  INetworkProperties(bool /*imports*/ = false, bool /*exports*/ = false) {}

  bool m_AsyncEnabled = false;
  bool m_ProfilingEnabled = false;
  ProfilingDetailsMethod m_OutputNetworkDetailsMethod = ProfilingDetailsMethod::Undefined;
  MemorySource m_InputSource = MemorySource::Undefined;
  MemorySource m_OutputSource = MemorySource::Undefined;
  bool m_ExternalMemoryManagementEnabled = false;
};

/// Any thread may call it.
class IRuntime {
 public:
  struct CreationOptions {
    struct ExternalProfilingOptions {
      bool m_EnableProfiling = false;
      bool m_TimelineEnabled = false;
      std::string m_OutgoingCaptureFile;
      std::string m_IncomingCaptureFile;
      bool m_FileOnly = false;
      uint32_t m_CapturePeriod = 10'000;
      std::string m_FileFormat = "binary";
    };

    bool m_EnableGpuProfiling = false;
    /// A folder of Tenon's plug-ins.
    std::string m_DynamicBackendsPath;
    /// Refused.
    bool m_ProtectedMode = false;
    std::map<BackendId, std::shared_ptr<ICustomAllocator>> m_CustomAllocatorMap;
    std::map<BackendId, std::shared_ptr<IMemoryOptimizerStrategy>> m_MemoryOptimizerStrategyMap;
    ExternalProfilingOptions m_ProfilingOptions;
    std::vector<BackendOptions> m_BackendOptions;
  };

  static IRuntime* CreateRaw(const CreationOptions& options);
  static IRuntimePtr Create(const CreationOptions& options) {
    return {CreateRaw(options), Destroy};
  }
  static void Destroy(IRuntime* runtime);

  const IDeviceSpec& GetDeviceSpec() const;
  Status LoadNetwork(NetworkId& id, IOptimizedNetworkPtr network);
  Status LoadNetwork(NetworkId& id, IOptimizedNetworkPtr network, std::string& error,
                     const INetworkProperties& properties = {});
  Status UnloadNetwork(NetworkId id);
  TensorInfo GetInputTensorInfo(NetworkId id, LayerBindingId binding) const;
  TensorInfo GetOutputTensorInfo(NetworkId id, LayerBindingId binding) const;

  /// With `MemorySource::DmaBuf`, a tensor's memory area points to its descriptor.
  std::vector<ImportedInputId> ImportInputs(NetworkId id, const InputTensors& tensors,
                                            MemorySource source = MemorySource::Undefined);
  std::vector<ImportedOutputId> ImportOutputs(NetworkId id, const OutputTensors& tensors,
                                              MemorySource source = MemorySource::Undefined);
  void ClearImportedInputs(NetworkId id, const std::vector<ImportedInputId>& imported);
  void ClearImportedOutputs(NetworkId id, const std::vector<ImportedOutputId>& imported);

  /// Calls for one network take turns. `Execute` runs them side by side.
  Status EnqueueWorkload(NetworkId id, const InputTensors& inputs, const OutputTensors& outputs,
                         const std::vector<ImportedInputId>& imported_inputs = {},
                         const std::vector<ImportedOutputId>& imported_outputs = {});
  std::unique_ptr<IWorkingMemHandle> CreateWorkingMemHandle(NetworkId id);
  Status Execute(IWorkingMemHandle& handle, const InputTensors& inputs,
                 const OutputTensors& outputs,
                 const std::vector<ImportedInputId>& imported_inputs = {},
                 const std::vector<ImportedOutputId>& imported_outputs = {});

  std::shared_ptr<IProfiler> GetProfiler(NetworkId id) const;
  /// For a network that was optimized with debugging on.
  void RegisterDebugCallback(NetworkId id, const DebugCallbackFunction& callback);

 private:
  struct State;

  explicit IRuntime(const CreationOptions& options);
  ~IRuntime();

  std::unique_ptr<State> state_;
};

}  // namespace armnn

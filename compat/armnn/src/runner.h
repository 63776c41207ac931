#pragma once

#include <mutex>
#include <optional>

#include "armnn/IRuntime.hpp"
#include "compiled.h"
#include "process_mutex.h"
#include "tenon/context.h"

namespace armnn::detail {

/// An application's tensor, checked against its port.
struct BoundTensor {
  size_t port;
  tenon::Memory memory;
  /// Of an input whose port's is open.
  std::optional<tenon::Shape> shape;
};

/// By port, or by the id of an import.
using BoundTensors = std::vector<std::optional<BoundTensor>>;

/// What the runs of one loaded network share.
struct LoadedNetwork : std::enable_shared_from_this<LoadedNetwork> {
  LoadedNetwork(NetworkId id, std::shared_ptr<const Compiled> network,
                const INetworkProperties& given)
      : network_id(id), compiled(std::move(network)), properties(given) {}

  /// An input, and then an output.
  BoundTensor Bind(LayerBindingId id, const ConstTensor& tensor, MemorySource source) const;
  BoundTensor Bind(LayerBindingId id, const Tensor& tensor, MemorySource source) const;

  NetworkId network_id;
  std::shared_ptr<const Compiled> compiled;
  INetworkProperties properties;
  /// For the members that follow.
  ProcessMutex mutex;
  BoundTensors imported_inputs;
  BoundTensors imported_outputs;
  DebugCallbackFunction debug_callback;
};

/// Throws if there is none.
size_t FindPort(const std::vector<Binding>& bindings, LayerBindingId id);

/// A context, whose callers take turns.
class Runner final : public IWorkingMemHandle {
 public:
  explicit Runner(std::shared_ptr<LoadedNetwork> network) : network_(std::move(network)) {}

  NetworkId GetNetworkId() override { return network_->network_id; }
  void Allocate() override;
  void Free() override;
  bool IsAllocated() override;

  LoadedNetwork& Network() const { return *network_; }
  Status Run(const InputTensors& inputs, const OutputTensors& outputs,
             const std::vector<ImportedInputId>& imported_inputs,
             const std::vector<ImportedOutputId>& imported_outputs);

 private:
  std::unique_lock<ProcessMutex> TakeTurn();
  tenon::Context& GetContext();
  void Take(BoundTensor tensor, bool is_input);
  void TakeImported(const std::vector<unsigned int>& ids, bool are_inputs);
  void BindAll();
  void Report();

  std::shared_ptr<LoadedNetwork> network_;
  ProcessMutex mutex_;
  std::optional<tenon::Context> context_;
  /// What this run has been given.
  BoundTensors inputs_;
  BoundTensors outputs_;
  /// By port, for inputs that share memory with an output.
  std::vector<std::vector<std::byte>> copies_;
};

}  // namespace armnn::detail

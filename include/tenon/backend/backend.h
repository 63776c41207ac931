// The back-end SDK. A back end claims layers, groups them into steps once, and makes a workload
// from each step for every context. When shapes change, a workload is resized or made again.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/backend/layer.h"
#include "tenon/backend/queue.h"
#include "tenon/backend/tensor_handle_factory.h"
#include "tenon/backend/workload.h"
#include "tenon/compile_options.h"
#include "tenon/device.h"
#include "tenon/error.h"
#include "tenon/export.h"
#include "tenon/ops.h"
#include "tenon/thread_pool.h"

namespace tenon {

/// A back end's answer to whether it can run a layer, for every shape that the layer may get.
struct Support {
  bool supported = false;
  /// Why not.
  std::string reason{};

  static Support Yes() { return {true}; }
  static Support No(std::string reason) { return {false, std::move(reason)}; }
};

/// One or more layers that run as one workload, where the last of them stood. Its outputs are the
/// last layer's; what the others compute must be used inside the step alone. It belongs to the
/// engine, and contexts call it from many threads.
class TENON_API Step {
 public:
  /// One layer, with a handle for each of its inputs.
  explicit Step(const Layer& layer);
  /// `inputs` are the values that the workload gets handles for: leave out weights that it packs.
  Step(std::vector<const Layer*> layers, std::vector<const Value*> inputs);
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;
  virtual ~Step();

  std::span<const Layer* const> Layers() const { return layers_; }
  std::span<const Value* const> Inputs() const { return inputs_; }
  std::span<const Value* const> Outputs() const { return layers_.back()->Outputs(); }

  /// Chooses kernels for the handles' shapes. Not called if every output is empty, or for a
  /// reshape, slice, split or concatenation that became views. If only some parts of a split or
  /// concatenation did, those already lie where the workload would copy them.
  virtual std::unique_ptr<Workload> CreateWorkload(const WorkloadSetup& setup) const = 0;

  /// Whether the workload can use `value`, one of its inputs or outputs, with these strides, as
  /// part of a larger tensor or a padded image. Dense strides are always accepted.
  virtual bool AcceptsStrides(const Value& value, const Strides& strides,
                              const Specialization& specialization) const;
  /// Whether the first output may take the memory of input `slot`, if that is dense, has the same
  /// shape and element size, and is needed no more.
  virtual bool CanOverwriteInput(int slot, const Specialization& specialization) const;

 private:
  std::vector<const Layer*> layers_;
  std::vector<const Value*> inputs_;
};

/// Layers that follow one another in the order of execution, all placed on one back end.
class TENON_API Subgraph {
 public:
  explicit Subgraph(std::vector<const Layer*> layers);

  std::span<const Layer* const> Layers() const { return layers_; }
  bool Contains(const Layer* layer) const;

 private:
  std::vector<const Layer*> layers_;
  std::vector<const Layer*> sorted_;
};

/// What an engine lends to its back ends. All of it outlives them.
struct BackendEnvironment {
  ThreadPool& thread_pool;
  /// Host memory, which `cpu` and `reference` use. Its addresses stay valid after `Unmap`.
  const TensorHandleFactory& host_factory;
  EngineCache& cache;
  /// `CompileOptions::winograd`.
  bool winograd = true;
  /// `CompileOptions::prefer_memory`.
  bool prefer_memory = false;
  /// `CompileOptions::float16_storage`.
  bool float16_storage = false;
  /// This back end's entry in `CompileOptions::devices`.
  DeviceChoice device{};
  /// `CompileOptions::tune` and `on_tuning`.
  bool tune = false;
  TuningProgress on_tuning{};
  /// All that `Compile` was given.
  CompileOptions options{};
};

/// A way to run layers. Each engine has its own instance.
class TENON_API Backend {
 public:
  virtual ~Backend();

  virtual std::string_view GetId() const = 0;
  /// The device or instruction set, for reports.
  virtual std::string GetDescription() const = 0;

  virtual Support Supports(const Layer& layer) const = 0;
  /// The factories whose handles its workloads can use, in order of preference. It owns them, or
  /// has them from the environment.
  virtual std::vector<const TensorHandleFactory*> GetHandleFactories() const = 0;
  /// Puts each layer in exactly one step, fusing as it sees fit.
  virtual std::vector<std::unique_ptr<Step>> Prepare(const Subgraph& subgraph) = 0;
  /// Called for each context, from any thread. The default is a plain `Queue`.
  virtual std::unique_ptr<Queue> CreateQueue(EngineCache& cache) const;

  /// The devices that it could be asked for, each with its name or with why it cannot be used.
  virtual std::vector<std::string> ListDevices() const { return {}; }
  /// The least arithmetic that pays for bringing `bytes` to and from this back end. A small island
  /// of layers with less goes to the next listed back end that takes it.
  virtual int64_t LeastOperations(size_t /*bytes*/) const { return 0; }
};

}  // namespace tenon

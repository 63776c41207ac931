#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tenon/backend/layer.h"
#include "tenon/backend/queue.h"
#include "tenon/backend/tensor_handle.h"
#include "tenon/context.h"
#include "tenon/export.h"

namespace tenon {

struct MemoryRequirements {
  /// Memory from the arena that the workload may use during `Execute`, and only then.
  size_t scratch_bytes = 0;
};

struct WorkloadSetup;

/// One step of a network, bound to tensor handles of known shapes. It belongs to one context, and
/// is light: weights are the engine's.
class TENON_API Workload {
 public:
  virtual ~Workload();

  /// Computes the outputs, or on a device queues that. It should not allocate.
  virtual void Execute() = 0;
  /// The kernel's name, for profiles.
  virtual std::string_view GetName() const = 0;
  virtual Guid GetGuid() const = 0;

  virtual MemoryRequirements GetMemoryRequirements() const { return {}; }

  /// The shapes or strides of its handles, or the values of a shape operand, have changed. `setup`
  /// is as it was for `Step::CreateWorkload`, with the same handles. Return true once ready for
  /// them, and `PostAllocationConfigure` follows. False has the step make a new workload.
  virtual bool Resize(const WorkloadSetup& /*setup*/) { return false; }
  /// Called once every handle has memory, and again whenever that memory has moved.
  /// `scratch` is null unless the workload asked for some.
  virtual void PostAllocationConfigure(TensorHandle* scratch) = 0;

  /// An empty function removes the callback.
  virtual void RegisterDebugCallback(const DebugCallback& callback) = 0;
  /// Shows each output to the registered callback. Called after `Execute` and the queue's `Wait`.
  virtual void ReportOutputs() = 0;

  /// If false, the application's buffers are copied for this workload and never bound to it.
  virtual bool SupportsTensorHandleReplacement() const = 0;
  /// Uses `handle` from now on. A slot out of range, or a handle that is null, has no memory,
  /// differs in target, info or strides, or would make an output overlap another of the workload's
  /// tensors, throws and leaves the workload as it was. When the application binds another buffer,
  /// `handle` is the present one, with that memory.
  virtual void ReplaceInputTensorHandle(TensorHandle* handle, int slot) = 0;
  virtual void ReplaceOutputTensorHandle(TensorHandle* handle, int slot) = 0;
};

/// What one set of input shapes makes of a graph's values.
class TENON_API Specialization {
 public:
  virtual ~Specialization();

  /// With every dimension known.
  virtual const TensorInfo& InfoOf(const Value& value) const = 0;
  /// The values of a shape operand, such as a `Slice`'s starts. Null for a tensor that is computed
  /// in each run, and possibly for other constants.
  virtual const TensorView* ValuesOf(const Value& value) const = 0;
};

/// All that a workload is made from. The handles, the specialization and the queue outlive it. The
/// handles may have no memory yet.
struct WorkloadSetup {
  Guid guid{};
  /// One for each of the step's inputs, null where that is.
  std::span<TensorHandle* const> inputs;
  std::span<TensorHandle* const> outputs;
  const Specialization& specialization;
  Queue& queue;
};

/// The part of `BaseWorkload` that does not depend on the descriptor.
class TENON_API WorkloadWithHandles : public Workload {
 public:
  std::string_view GetName() const override { return name_; }
  Guid GetGuid() const override { return guid_; }
  void PostAllocationConfigure(TensorHandle* scratch) override;
  void RegisterDebugCallback(const DebugCallback& callback) override;
  void ReportOutputs() override;
  bool SupportsTensorHandleReplacement() const override { return true; }
  void ReplaceInputTensorHandle(TensorHandle* handle, int slot) override;
  void ReplaceOutputTensorHandle(TensorHandle* handle, int slot) override;

  std::span<TensorHandle* const> Inputs() const { return std::span(handles_).first(input_count_); }
  std::span<TensorHandle* const> Outputs() const {
    return std::span(handles_).subspan(input_count_);
  }

 protected:
  WorkloadWithHandles(std::string name, const WorkloadSetup& setup);

  TensorHandle* Scratch() const { return scratch_; }
  /// The place to look up addresses: called after allocation, and after each replacement. It should
  /// not allocate. If it throws, the replacement is undone.
  virtual void Reconfigure() {}

 private:
  /// `index` counts the inputs and then the outputs, as do the pairs in `aliases_`.
  void Replace(size_t index, TensorHandle* handle);
  bool MayOverlap(const TensorHandle& handle, size_t index, size_t other) const;

  std::string name_;
  Guid guid_;
  std::vector<TensorHandle*> handles_;
  size_t input_count_;
  /// Tensors that were laid over each other on purpose: in place, or as parts of one whole.
  std::vector<std::pair<size_t, size_t>> aliases_;
  bool configured_ = false;
  TensorHandle* scratch_ = nullptr;
  DebugCallback debug_callback_;
};

/// The common part of workloads: a descriptor, the handles, and checked replacement. A subclass
/// writes `Execute`, and `Reconfigure` if it keeps addresses.
template <class Descriptor>
class BaseWorkload : public WorkloadWithHandles {
 public:
  const Descriptor& GetData() const { return data_; }

 protected:
  BaseWorkload(std::string name, Descriptor data, const WorkloadSetup& setup)
      : WorkloadWithHandles(std::move(name), setup), data_(std::move(data)) {}

 private:
  Descriptor data_;
};

}  // namespace tenon

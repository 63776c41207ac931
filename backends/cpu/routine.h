// A routine is a step planned for one set of shapes and strides: it has chosen its kernels and its
// blocks, and needs only addresses to run. Every workload of this back end holds one.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/arithmetic.h"
#include "base/float_mode.h"
#include "cpu/fusion/fusion.h"
#include "cpu/kernels/kernel_table.h"
#include "cpu/layout.h"
#include "cpu/machine/machine.h"
#include "sdk/weight_store.h"
#include "tenon/backend/backend.h"

namespace tenon::cpu {

struct Resources {
  std::string_view instruction_set;
  const Machine& machine;
  const KernelTable& kernels;
  ThreadPool& pool;
  WeightStore& cache;
  bool winograd;
  bool prefer_memory;
  bool float16_storage;
  /// Also in the serial resources.
  int engine_threads;
  /// The same with a pool of one thread, for a routine that runs inside another's task.
  const Resources* serial = this;
};

/// All that a routine is planned from. Only the resources outlive the planning.
struct Request {
  const Resources& resources;
  const Layer& layer;
  const Fusion& fusion;
  const Specialization& specialization;
  /// By slot. An input that was left out has the default.
  std::span<const Layout> inputs;
  std::span<const Layout> outputs;

  /// The layer's inputs as a shape rule sees them, for the length of the expression.
  class ShapeOperands {
   public:
    explicit ShapeOperands(const Request& request);
    ShapeOperands(const ShapeOperands&) = delete;
    ShapeOperands& operator=(const ShapeOperands&) = delete;

    Operands Get() const { return Operands(pointers_); }

   private:
    std::vector<TensorView> views_;
    std::vector<const TensorView*> pointers_;
  };
};

/// By slot. Null for shape operands, packed constants and inputs that were left out.
struct Addresses {
  std::span<const std::byte* const> inputs;
  std::span<std::byte* const> outputs;
  std::byte* scratch = nullptr;
};

/// A part of the scratch for each thread.
struct ThreadParts {
  std::byte* Of(std::byte* scratch, int thread) const { return scratch + offset + thread * bytes; }

  size_t offset = 0;
  size_t bytes = 0;
};

/// Hands out parts of a buffer, each aligned to a cache line.
class ScratchLayout {
 public:
  /// The offset of a new part.
  size_t Reserve(size_t bytes) {
    return std::exchange(bytes_, CheckedAdd(bytes_, RoundUp<size_t>(bytes, 64)));
  }
  ThreadParts ReserveForEach(int threads, size_t bytes) {
    const size_t each = RoundUp<size_t>(bytes, 64);
    return {Reserve(CheckedMultiply(each, threads)), each};
  }
  size_t Bytes() const { return bytes_; }

 private:
  size_t bytes_ = 0;
};

/// What every planned piece of work has: a name, the engine's resources, and scratch.
class Planned {
 public:
  Planned(const Planned&) = delete;
  Planned& operator=(const Planned&) = delete;
  virtual ~Planned() = default;

  std::string_view Name() const { return name_; }
  size_t ScratchBytes() const { return scratch_.Bytes(); }
  /// Whoever runs the work holds this meanwhile.
  ScopedFloatMode EnterFloatMode() const { return ScopedFloatMode(flushes_denormals_); }

 protected:
  Planned(std::string_view name, const Request& request)
      : name_(name),
        resources_(request.resources),
        flushes_denormals_(request.fusion.flushes_denormals) {}

  const Machine& ThisMachine() const { return resources_.machine; }
  const KernelTable& Kernels() const { return resources_.kernels; }
  ThreadPool& Pool() const { return resources_.pool; }
  ScratchLayout& Scratch() { return scratch_; }
  void Rename(std::string name) { name_ = std::move(name); }

 private:
  std::string name_;
  const Resources& resources_;
  bool flushes_denormals_;
  ScratchLayout scratch_;
};

class Routine : public Planned {
 public:
  /// Never allocates.
  virtual void Run(const Addresses& addresses) const = 0;
  /// Adapts to new shapes or strides, if that is much quicker than planning a new routine.
  virtual bool Resize(const Request& /*request*/) { return false; }

 protected:
  using Planned::Planned;
};

class StripRoutine;
struct StripPlace;

/// How this back end runs an operator.
struct Implementation {
  /// For every shape that the layer may get.
  Support (*supports)(const Layer& layer);
  std::unique_ptr<Routine> (*plan)(const Request& request);
  /// Whether input `slot`, or an output for -1, may have gaps. Null if none may.
  bool (*accepts)(int slot, const Layout& layout) = nullptr;
  /// Each result depends on the same position of the inputs alone, so it may overwrite one.
  bool is_elementwise = false;
  /// Input 1 is packed if it is constant, and then needs no handle.
  bool packs_weights = false;
  /// The output is input 0 with changes that can be made in place.
  bool updates_data = false;
  /// Another input that is packed as input 1 is, or -1.
  int other_weights = -1;
  /// Gives null where strips do not suit.
  std::unique_ptr<StripRoutine> (*plan_strips)(const Request& request,
                                               const StripPlace& place) = nullptr;
};

inline Support SupportsAny(const Layer& /*layer*/) {
  return Support::Yes();
}

template <class Kind>
std::unique_ptr<Routine> Plan(const Request& request) {
  return std::make_unique<Kind>(request);
}

}  // namespace tenon::cpu

// A routine is a step planned for one set of shapes and strides: it has chosen its kernels and its
// blocks, and needs only addresses to run. Every workload of this back end holds one.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/arithmetic.h"
#include "cpu/fusion.h"
#include "cpu/kernels/kernel_table.h"
#include "cpu/layout.h"
#include "tenon/backend/backend.h"

namespace tenon::cpu {

struct Resources {
  std::string_view instruction_set;
  const KernelTable& kernels;
  ThreadPool& pool;
  EngineCache& cache;
  bool winograd;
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

/// Hands out parts of a buffer, each aligned to a cache line.
class ScratchLayout {
 public:
  /// The offset of a new part.
  size_t Reserve(size_t bytes) {
    return std::exchange(bytes_, CheckedAdd(bytes_, RoundUp<size_t>(bytes, 64)));
  }
  size_t Bytes() const { return bytes_; }

 private:
  size_t bytes_ = 0;
};

class Routine {
 public:
  Routine(const Routine&) = delete;
  Routine& operator=(const Routine&) = delete;
  virtual ~Routine() = default;

  /// Never allocates.
  virtual void Run(const Addresses& addresses) const = 0;

  std::string_view Name() const { return name_; }
  size_t ScratchBytes() const { return scratch_.Bytes(); }

 protected:
  /// `name` is a literal.
  Routine(std::string_view name, const Request& request)
      : name_(name), resources_(request.resources) {}

  const KernelTable& Kernels() const { return resources_.kernels; }
  ThreadPool& Pool() const { return resources_.pool; }
  ScratchLayout& Scratch() { return scratch_; }

 private:
  std::string_view name_;
  const Resources& resources_;
  ScratchLayout scratch_;
};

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
  /// The output starts as a copy of input 0, so it may take its place.
  bool updates_data = false;
  /// Another input that is packed as input 1 is, or -1.
  int other_weights = -1;
};

inline Support SupportsAny(const Layer& /*layer*/) {
  return Support::Yes();
}

template <class Planned>
std::unique_ptr<Routine> Plan(const Request& request) {
  return std::make_unique<Planned>(request);
}

}  // namespace tenon::cpu

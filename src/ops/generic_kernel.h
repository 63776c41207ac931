// A generic kernel takes every encoding, as it reads and writes in runs. It is planned for one set
// of shapes, and then allocates nothing and may share its work among threads. So it is the
// operator's reference kernel, and also what `cpu` runs where it has no vector kernel.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "ops/runs.h"
#include "tenon/operator.h"

namespace tenon {

struct KernelSetup {
  const Operator& op;
  /// As a shape rule sees them.
  const Operands& inputs;
  /// The first, if there are several.
  const TensorInfo& output;
  int threads;
};

/// What a kernel runs on. Its tensors are dense, and it reads the data of the first input alone.
struct KernelCall {
  using Task = std::function<void(int64_t begin, int64_t end, int thread)>;

  const std::byte* input;
  std::span<std::byte* const> outputs;
  std::byte* scratch;
  std::function<void(int64_t count, double cycles_each, const Task& task)> spread;

  /// Calls `task(index, thread)` for each index in [0, count), and counts the work.
  template <class Function>
  void ForEach(int64_t count, double cycles_each, const Function& task) const {
    // With one reference alone, the lambda fits a `Task` without allocating.
    spread(count, cycles_each, [&task](int64_t index, int64_t end, int thread) {
      for (; index < end; ++index) {
        task(index, thread);
      }
    });
  }
};

class GenericKernel {
 public:
  using Plan = std::unique_ptr<GenericKernel> (*)(const KernelSetup& setup);

  virtual ~GenericKernel() = default;
  virtual size_t ScratchBytes() const { return 0; }
  virtual void Run(const KernelCall& call) const = 0;
};

/// `Resize`, but for the positions that lie outside the input.
std::unique_ptr<GenericKernel> PlanInterpolation(const KernelSetup& setup);
std::unique_ptr<GenericKernel> PlanNonZero(const KernelSetup& setup);
/// `CumulativeSum` and `CumulativeReduce`.
std::unique_ptr<GenericKernel> PlanScan(const KernelSetup& setup);
std::unique_ptr<GenericKernel> PlanSoftmax(const KernelSetup& setup);
std::unique_ptr<GenericKernel> PlanTopK(const KernelSetup& setup);

/// Plans the kernel, and runs it on the calling thread.
void EvaluateGeneric(GenericKernel::Plan plan, const Operator& op, const Operands& inputs,
                     std::span<const MutableTensorView> outputs);

/// A definition's `evaluate`.
template <GenericKernel::Plan Plan>
void EvaluateGeneric(const Operator& op, const Operands& inputs,
                     std::span<const MutableTensorView> outputs) {
  EvaluateGeneric(Plan, op, inputs, outputs);
}

}  // namespace tenon

// Where an operator's reference kernel serves this back end too: operators in which models spend
// little time, and encodings that have no vector kernel.
#include <algorithm>
#include <array>

#include "cpu/movement/strided_copy.h"
#include "cpu/parallel.h"
#include "cpu/routines.h"
#include "graph/evaluation.h"

namespace tenon::cpu {
namespace {

constexpr auto kSharedOperators = std::to_array<const OperatorDefinition& (*)()>({
    ops::DequantizePacked::Definition,
    ops::PackCodes::Definition,
    ops::Bitcast::Definition,
    ops::RandomBits::Definition,
    ops::Range::Definition,
    ops::CumulativeReduce::Definition,
    ops::CumulativeSum::Definition,
    ops::NonZero::Definition,
    ops::Determinant::Definition,
    ops::LinearAttention::Definition,
    ops::Random::Definition,
    ops::Unique::Definition,
    ops::Assert::Definition,
    ops::UnpackCodes::Definition,
});

class SharedKernel final : public Routine {
 public:
  explicit SharedKernel(const Request& request)
      : Routine("shared", request), op_(request.layer.Op()), inputs_(request.inputs.size()) {
    for (int slot = 0; slot < std::ssize(inputs_); ++slot) {
      const Value* value = request.layer.Input(slot);
      operands_.push_back(value != nullptr ? &inputs_[slot] : nullptr);
      if (value != nullptr && IsShapeOperand(op_, slot)) {
        operands_.back() = request.specialization.ValuesOf(*value);
      }
      inputs_[slot] = {nullptr, request.inputs[slot].info};
    }
    for (const Layout& output : request.outputs) {
      outputs_.emplace_back(nullptr, output.info);
    }
  }

  void Run(const Addresses& addresses) const override {
    for (size_t slot = 0; slot < inputs_.size(); ++slot) {
      inputs_[slot] = {addresses.inputs[slot], inputs_[slot].Info()};
    }
    for (size_t slot = 0; slot < outputs_.size(); ++slot) {
      outputs_[slot] = {addresses.outputs[slot], outputs_[slot].Info()};
    }
    op_.GetDefinition().evaluate(op_, Operands(operands_), outputs_);
  }

 private:
  const Operator& op_;
  std::vector<const TensorView*> operands_;
  /// A routine belongs to one context, so it has one run at a time.
  mutable std::vector<TensorView> inputs_;
  mutable std::vector<MutableTensorView> outputs_;
};

class GenericRoutine final : public Routine {
 public:
  GenericRoutine(std::string_view name, const Request& request, GenericKernel::Plan plan)
      : Routine(name, request),
        kernel_(plan({request.layer.Op(), Request::ShapeOperands(request).Get(),
                      request.outputs[0].info, Pool().Size()})) {
    Scratch().Reserve(kernel_->ScratchBytes());
    if (const Layout& input = request.inputs[0]; !IsDense(input.info.shape, input.strides)) {
      gather_.emplace(input, DenseStrides(input.info.shape));
      dense_input_ = Scratch().Reserve(input.info.ByteSize());
    }
    if (const Layout& output = request.outputs[0]; !IsDense(output.info.shape, output.strides)) {
      scatter_.emplace(Layout::Dense(output.info), output.strides);
      dense_output_ = Scratch().Reserve(output.info.ByteSize());
    }
  }

  void Run(const Addresses& addresses) const override {
    std::byte* const input = addresses.scratch + dense_input_;
    std::byte* const output = addresses.scratch + dense_output_;
    if (gather_) {
      gather_->Run(Kernels(), Pool(), addresses.inputs[0], input);
    }
    kernel_->Run({gather_ ? input : addresses.inputs[0],
                  scatter_ ? std::span(&output, 1) : addresses.outputs, addresses.scratch,
                  [this](int64_t count, double cycles_each, const KernelCall::Task& task) {
                    RunThreadRanges(Pool(),
                                    ThreadsFor(Pool(), cycles_each * static_cast<double>(count)),
                                    count, cycles_each, task);
                  }});
    if (scatter_) {
      scatter_->Run(Kernels(), Pool(), output, addresses.outputs[0]);
    }
  }

 private:
  std::unique_ptr<GenericKernel> kernel_;
  std::optional<StridedCopy> gather_;
  std::optional<StridedCopy> scatter_;
  /// In the scratch, after the kernel's own.
  size_t dense_input_ = 0;
  size_t dense_output_ = 0;
};

std::unique_ptr<Routine> PlanShared(const Request& request) {
  const Operator& op = request.layer.Op();
  if (op.Is<ops::CumulativeSum>() || op.Is<ops::CumulativeReduce>()) {
    return PlanGeneric("scan", request, PlanScan);
  }
  return op.Is<ops::NonZero>() ? PlanGeneric("non_zero", request, PlanNonZero)
                               : Plan<SharedKernel>(request);
}

}  // namespace

std::unique_ptr<Routine> PlanGeneric(std::string_view name, const Request& request,
                                     GenericKernel::Plan plan) {
  return std::make_unique<GenericRoutine>(name, request, plan);
}

bool SharesKernel(const Operator& op) {
  return std::ranges::any_of(kSharedOperators,
                             [&](auto definition) { return &definition() == &op.GetDefinition(); });
}

const Implementation kSharedKernel{SupportsAny, PlanShared};

}  // namespace tenon::cpu

// Operators whose definition's kernel serves this back end too: searches, sorts and transforms, of
// which a second version would be no faster.
#include <algorithm>
#include <array>

#include "cpu/routines.h"
#include "graph/evaluation.h"

namespace tenon::cpu {
namespace {

constexpr auto kSharedOperators = std::to_array<const OperatorDefinition& (*)()>({
    ops::DequantizePacked::Definition,
    ops::PackCodes::Definition,
    ops::Bitcast::Definition,
    ops::DetectionPostProcess::Definition,
    ops::RandomBits::Definition,
    ops::Range::Definition,
    ops::CumulativeReduce::Definition,
    ops::Determinant::Definition,
    ops::FourierTransform::Definition,
    ops::GridSample::Definition,
    ops::LinearAttention::Definition,
    ops::NonMaxSuppression::Definition,
    ops::Random::Definition,
    ops::RegionPooling::Definition,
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

}  // namespace

bool SharesKernel(const Operator& op) {
  return std::ranges::any_of(kSharedOperators,
                             [&](auto definition) { return &definition() == &op.GetDefinition(); });
}

const Implementation kSharedKernel{SupportsAny, Plan<SharedKernel>};

}  // namespace tenon::cpu

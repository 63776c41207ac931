#include "reference/reference_backend.h"

#include <vector>

#include "ops/block_matmul.h"

namespace tenon {
namespace {

class ReferenceWorkload final : public BaseWorkload<Operator> {
 public:
  ReferenceWorkload(const Operator& op, const WorkloadSetup& setup)
      : BaseWorkload("reference", op, setup),
        inputs_(setup.inputs.size()),
        operands_(setup.inputs.size()),
        outputs_(setup.outputs.size()) {}

  bool Resize(const WorkloadSetup& /*setup*/) override { return true; }

  void Execute() override {
    GetData().GetDefinition().evaluate(GetData(), Operands(operands_), outputs_);
  }

 private:
  void Reconfigure() override {
    const bool reads_data = GetData().GetDefinition().reads_data;
    for (size_t slot = 0; slot < inputs_.size(); ++slot) {
      if (TensorHandle* input = Inputs()[slot]) {
        inputs_[slot] = {reads_data ? ScopedMap(*input).Data() : nullptr, input->Info()};
        operands_[slot] = &inputs_[slot];
      }
    }
    for (size_t slot = 0; slot < outputs_.size(); ++slot) {
      outputs_[slot] = {ScopedMap(*Outputs()[slot]).Data(), Outputs()[slot]->Info()};
    }
  }

  std::vector<TensorView> inputs_;
  std::vector<const TensorView*> operands_;
  std::vector<MutableTensorView> outputs_;
};

/// A kernel reads its operator's own constants in every run, so they must not be in a file.
Operator WithConstantsInMemory(const Operator& op) {
  if (const auto* blocks = op.If<ops::BlockMatMul>()) {
    return ops::BlockMatMul{blocks->product, blocks->block_size,
                            Constant(blocks->parameters.Load())};
  }
  return op;
}

class ReferenceStep final : public Step {
 public:
  explicit ReferenceStep(const Layer& layer)
      : Step(layer), op_(WithConstantsInMemory(layer.Op())) {}

  std::unique_ptr<Workload> CreateWorkload(const WorkloadSetup& setup) const override {
    return std::make_unique<ReferenceWorkload>(op_, setup);
  }

 private:
  Operator op_;
};

class ReferenceBackend final : public Backend {
 public:
  explicit ReferenceBackend(const BackendEnvironment& environment)
      : factory_(environment.host_factory) {}

  std::string_view GetId() const override { return "reference"; }
  std::string GetDescription() const override { return "plain C++"; }

  Support Supports(const Layer& layer) const override {
    return layer.Op().GetDefinition().evaluate != nullptr
               ? Support::Yes()
               : Support::No("the operator has no reference kernel");
  }

  std::vector<const TensorHandleFactory*> GetHandleFactories() const override {
    return {&factory_};
  }

  std::vector<std::unique_ptr<Step>> Prepare(const Subgraph& subgraph) override {
    std::vector<std::unique_ptr<Step>> steps;
    for (const Layer* layer : subgraph.Layers()) {
      steps.push_back(std::make_unique<ReferenceStep>(*layer));
    }
    return steps;
  }

 private:
  const TensorHandleFactory& factory_;
};

}  // namespace

std::unique_ptr<Backend> CreateReferenceBackend(const BackendEnvironment& environment) {
  return std::make_unique<ReferenceBackend>(environment);
}

}  // namespace tenon

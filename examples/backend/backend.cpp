// A small back end, written against the public SDK alone. docs/backends.md walks through it.
#include <tenon/backend/plugin.h>

#include <memory>
#include <vector>

#include "lane_memory.h"
#include "workloads.h"

namespace example {
namespace {

using tenon::Support;
namespace ops = tenon::ops;

class LaneStep final : public tenon::Step {
 public:
  using Step::Step;

  std::unique_ptr<tenon::Workload> CreateWorkload(
      const tenon::WorkloadSetup& setup) const override {
    const tenon::Operator& op = Layers().front()->Op();
    if (const auto* clamp = op.If<ops::Clamp>()) {
      return std::make_unique<ClampWorkload>(*clamp, setup);
    }
    return std::make_unique<SoftmaxWorkload>(op.As<ops::Softmax>(), setup);
  }
};

class ExampleBackend final : public tenon::Backend {
 public:
  std::string_view GetId() const override { return "example"; }
  std::string GetDescription() const override { return "a four-lane device, simulated"; }

  Support Supports(const tenon::Layer& layer) const override {
    const auto* softmax = layer.Op().If<ops::Softmax>();
    if (softmax == nullptr && !layer.Op().Is<ops::Clamp>()) {
      return Support::No("it has only Clamp and Softmax");
    }
    const tenon::TensorInfo& input = layer.Input(0)->Info();
    if (input.type != tenon::DataType::Float32 || layer.Output()->Info().type != input.type) {
      return Support::No("it has only float32");
    }
    if (input.shape.Rank() == 0) {
      return Support::No("it needs a tensor that is known to have rows");
    }
    if (softmax != nullptr && softmax->axis != -1 && softmax->axis != input.shape.Rank() - 1) {
      return Support::No("its softmax runs along the last axis");
    }
    if (softmax != nullptr && (softmax->beta != 1 || softmax->logarithm)) {
      return Support::No("its softmax has no beta and no logarithm");
    }
    return Support::Yes();
  }

  std::vector<const tenon::TensorHandleFactory*> GetHandleFactories() const override {
    return {&factory_};
  }

  std::vector<std::unique_ptr<tenon::Step>> Prepare(const tenon::Subgraph& subgraph) override {
    std::vector<std::unique_ptr<tenon::Step>> steps;
    for (const tenon::Layer* layer : subgraph.Layers()) {
      steps.push_back(std::make_unique<LaneStep>(*layer));
    }
    return steps;
  }

 private:
  LaneFactory factory_;
};

std::unique_ptr<tenon::Backend> Create(const tenon::BackendEnvironment& /*environment*/) {
  return std::make_unique<ExampleBackend>();
}

}  // namespace
}  // namespace example

const tenon::BackendPlugin* tenon_backend_plugin() {
  static constexpr tenon::BackendPlugin kPlugin{.create = example::Create};
  return &kPlugin;
}

#include "compile/shapes.h"

#include <algorithm>

#include "base/check.h"
#include "base/fork.h"
#include "base/interruption.h"
#include "base/limits.h"
#include "graph/evaluation.h"

namespace tenon {
namespace {

/// Whether the graph has already inferred and checked all there is to know of the layer.
bool IsSettled(const Layer& layer) {
  for (int slot = 0; slot < std::ssize(layer.Inputs()); ++slot) {
    const Value* input = layer.Input(slot);
    if (input != nullptr && input->GetConstant() == nullptr &&
        (!input->Info().shape.IsKnown() || IsShapeOperand(layer.Op(), slot))) {
      return false;
    }
  }
  return std::ranges::all_of(layer.Outputs(),
                             [](const Value* output) { return output->Info().shape.IsKnown(); });
}

/// Back ends prepared for what the graph promised, so the promise must hold.
void RequireAsPromised(const TensorInfo& actual, const TensorInfo& promised) {
  Require(actual.GetEncoding() == promised.GetEncoding() && actual.shape.IsKnown() &&
              Fits(actual.shape, promised.shape),
          "with these inputs its output is {}, and the network needs {}", actual, promised);
}

}  // namespace

Operands Plan::OperandsOf(const Layer& layer, std::vector<const TensorView*>& storage) const {
  storage.clear();
  for (const Value* input : layer.Inputs()) {
    storage.push_back(input != nullptr ? &views_[input->Id()] : nullptr);
  }
  return Operands(storage);
}

void Plan::Keep(const Value& value, Tensor values) {
  views_[value.Id()] = tensors_.emplace_back(std::move(values)).View();
}

Planner::Planner(const Stage& stage, int capacity) : stage_(stage), plans_(capacity) {
  const Graph& graph = stage.graph;
  base_.views_.resize(graph.ValueCount());
  for (int id = 0; id < graph.ValueCount(); ++id) {
    const Value& value = *graph.ValueById(id);
    if (value.GetConstant() != nullptr && stage.is_needed_by_plan[id]) {
      base_.Keep(value, value.GetConstant()->Load());
    } else {
      base_.views_[id] = TensorView(nullptr, value.Info());
    }
  }
  for (const Layer* layer : graph.Layers()) {
    if (!IsBoundary(*layer) && (stage.is_shape_arithmetic[layer->Id()] || !IsSettled(*layer))) {
      open_layers_.push_back(layer);
    }
  }
}

void Planner::Specialize(const Layer& layer, Plan& plan,
                         std::vector<const TensorView*>& storage) const {
  const Operands operands = plan.OperandsOf(layer, storage);
  std::vector<TensorInfo> outputs = InferOutputs(layer.Op(), operands, layer.OutputEncoding());
  int slot = 0;
  for (const TensorInfo& output : outputs) {
    RequireAsPromised(output, layer.Output(slot++)->Info());
  }
  slot = 0;
  if (!stage_.is_shape_arithmetic[layer.Id()]) {
    for (TensorInfo& output : outputs) {
      plan.views_[layer.Output(slot++)->Id()] = TensorView(nullptr, std::move(output));
    }
    return;
  }
  for (const TensorInfo& output : outputs) {
    plan.computed_bytes_ += output.ByteSize();
  }
  RequireSupported(plan.computed_bytes_ <= kMaxPlannedBytes,
                   "the arithmetic that decides shapes takes more than {} MiB",
                   kMaxPlannedBytes >> 20);
  for (Tensor& output : EvaluateAs(layer.Op(), operands, std::move(outputs))) {
    plan.Keep(*layer.Output(slot++), std::move(output));
  }
}

std::shared_ptr<const Plan> Planner::MakePlan(std::span<const TensorView> inputs) const {
  auto plan = std::make_shared<Plan>();
  plan->views_ = base_.views_;
  for (int index = 0; index < std::ssize(inputs); ++index) {
    const Value& value = *stage_.graph.InputLayer(index).Output();
    if (stage_.is_needed_by_plan[value.Id()]) {
      plan->Keep(value, Tensor(inputs[index]));
    } else {
      plan->views_[value.Id()] = TensorView(nullptr, inputs[index].Info());
    }
  }
  std::vector<const TensorView*> storage;
  for (const Layer* layer : open_layers_) {
    CountWork(kCyclesToPlanLayer);
    WithContext([&] { Specialize(*layer, *plan, storage); }, [&] { return ToString(*layer); });
  }
  return plan;
}

std::shared_ptr<const Plan> Planner::GetPlan(const CacheKey& key,
                                             std::span<const TensorView> inputs) {
  {
    const ForkSafeGuard lock(mutex_);
    if (const auto* cached = plans_.Find(key)) {
      return *cached;
    }
  }
  std::shared_ptr<const Plan> plan = MakePlan(inputs);
  CacheKey kept = key;  // Here, as a large one may ask whether the run should stop.
  const ForkSafeGuard lock(mutex_);
  if (const auto* cached = plans_.Find(key)) {
    return *cached;
  }
  return plans_.Insert(std::move(kept), std::move(plan));
}

int Planner::CachedPlans() const {
  const ForkSafeGuard lock(mutex_);
  return static_cast<int>(plans_.Size());
}

void Planner::Trim() {
  const ForkSafeGuard lock(mutex_);
  plans_.Clear();
}

}  // namespace tenon

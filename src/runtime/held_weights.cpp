#include "runtime/held_weights.h"

#include <algorithm>

#include "base/fork.h"
#include "graph/constant_recipe.h"
#include "ops/block_matmul.h"
#include "sdk/early_packer.h"

namespace tenon {
namespace {

/// A layer that cannot be planned or a constant that cannot be computed is an error only in a run
/// that needs it.
void UnlessInvalid(const auto& take_in) {
  try {
    take_in();
  } catch (const Error& error) {
    if (error.Code() != ErrorCode::InvalidArgument && error.Code() != ErrorCode::InvalidModel &&
        error.Code() != ErrorCode::Unsupported) {
      throw;
    }
  }
}

/// The constants that the step reads for itself, as it gets no handles for them.
std::vector<Constant> WeightsOf(const Step& step, const Layer& layer) {
  std::vector<Constant> weights;
  for (const Value* input : layer.Inputs()) {
    if (input != nullptr && input->GetConstant() != nullptr &&
        std::ranges::find(step.Inputs(), input) == step.Inputs().end()) {
      weights.push_back(*input->GetConstant());
    }
  }
  if (const auto* blocks = layer.Op().If<ops::BlockMatMul>();
      blocks != nullptr && !weights.empty()) {
    weights.push_back(blocks->parameters);
  }
  return weights;
}

}  // namespace

void HeldWeights::TakeIn(const Schedule& schedule, const BackendSet& backends) {
  for (const Slot& slot : schedule.slots) {
    if (slot.kind == Slot::Kind::Constant) {
      UnlessInvalid([&] { cache_.Share(*slot.value->GetConstant(), *slot.factory, slot.padded); });
    }
  }
  cache_.SetProvisional(true);
  for (const Task& task : schedule.tasks) {
    Held held = task.step != nullptr ? TakeIn(*task.step, backends[task.backend]) : Held();
    if (!held.packings.empty() || !held.copies.empty()) {
      held_[task.step.get()] = std::make_shared<const Held>(std::move(held));
    }
  }
  cache_.SetProvisional(false);
}

HeldWeights::Held HeldWeights::TakeIn(const Step& step, const BackendEntry& entry) {
  // A plug-in may have been built without the type information that the cast needs.
  const auto* packer =
      entry.id == "cpu" ? dynamic_cast<const EarlyPacker*>(entry.backend.get()) : nullptr;
  Held held;
  for (const Layer* layer : step.Layers()) {
    std::shared_ptr<const void> packing;
    if (packer != nullptr) {
      UnlessInvalid([&] { packing = packer->PackEarly(*layer); });
    }
    if (packing != nullptr) {
      held.packings.push_back(std::move(packing));
      continue;
    }
    for (const Constant& constant : WeightsOf(step, *layer)) {
      if (!ConstantRecipe::Of(constant).is_stored) {
        UnlessInvalid([&] { held.copies.push_back({constant, cache_.Copy(constant)}); });
      }
    }
  }
  return held;
}

std::unique_ptr<Workload> HeldWeights::CreateWorkload(const Step& step,
                                                      const WorkloadSetup& setup) {
  std::unique_ptr<Workload> workload;
  if (const std::shared_ptr<const Held> held = Find(step)) {
    const CopyScope scope(held->copies);
    workload = step.CreateWorkload(setup);
  } else {
    return step.CreateWorkload(setup);
  }
  Release(step);
  return workload;
}

std::shared_ptr<const HeldWeights::Held> HeldWeights::Find(const Step& step) const {
  const ForkSafeGuard lock(mutex_);
  const auto found = held_.find(&step);
  return found != held_.end() ? found->second : nullptr;
}

void HeldWeights::Release(const Step& step) {
  {
    const ForkSafeGuard lock(mutex_);
    held_.erase(&step);
  }
  for (const Layer* layer : step.Layers()) {
    for (const Constant& constant : WeightsOf(step, *layer)) {
      cache_.TrimProvisional(constant);
    }
  }
}

void HeldWeights::Clear() {
  const ForkSafeGuard lock(mutex_);
  held_.clear();
}

}  // namespace tenon

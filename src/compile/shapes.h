#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "compile/recent_cache.h"
#include "compile/stage.h"
#include "tenon/backend/workload.h"

namespace tenon {

/// Roughly, in each of the passes that planning makes over the layers.
inline constexpr int64_t kCyclesToPlanLayer = 2000;

/// A stage specialised for one set of inputs: every shape, and the results of shape arithmetic.
class Plan final : public Specialization {
 public:
  const TensorInfo& InfoOf(const Value& value) const override { return views_[value.Id()].Info(); }
  const TensorView* ValuesOf(const Value& value) const override {
    return views_[value.Id()].Data() != nullptr ? &views_[value.Id()] : nullptr;
  }

  /// The layer's inputs, for its operator's definition. `storage` holds the list.
  Operands OperandsOf(const Layer& layer, std::vector<const TensorView*>& storage) const;

 private:
  friend class Planner;

  void Keep(const Value& value, Tensor values);

  /// By value id. Without data, unless the plan needs it.
  BudgetedVector<TensorView> views_;
  std::vector<Tensor> tensors_;
  size_t computed_bytes_ = 0;
};

/// Makes a stage's plans, and keeps the recent ones for all the engine's contexts.
class Planner {
 public:
  Planner(const Stage& stage, int capacity);

  /// `inputs` need data only where the stage is keyed on it. `key` must tell apart all that differ.
  /// Threads that meet a new key at once each make its plan, so that none waits for another.
  std::shared_ptr<const Plan> GetPlan(const CacheKey& key, std::span<const TensorView> inputs);
  int CachedPlans() const;
  void Trim();

 private:
  std::shared_ptr<const Plan> MakePlan(std::span<const TensorView> inputs) const;
  void Specialize(const Layer& layer, Plan& plan, std::vector<const TensorView*>& storage) const;

  const Stage& stage_;
  /// What is known before any input is, and the layers that this leaves open.
  Plan base_;
  std::vector<const Layer*> open_layers_;
  mutable std::mutex mutex_;
  RecentCache<std::shared_ptr<const Plan>> plans_;
};

}  // namespace tenon

#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/memory_budget.h"
#include "compile/stage.h"
#include "tenon/backend/workload.h"

namespace tenon {

/// Roughly, in each of the passes that planning makes over the layers.
inline constexpr int64_t kCyclesToPlanLayer = 2000;

/// Every shape in a stage, and the results of its shape arithmetic, for one set of inputs. New
/// inputs revisit only the layers that a change reaches.
class Shapes final : public Specialization {
 public:
  /// What a value was before an update.
  struct Change {
    int value;
    Shape shape;
    std::shared_ptr<const Tensor> values;
  };

  /// What is known before any input is.
  explicit Shapes(const Stage& stage);

  const TensorInfo& InfoOf(int value) const { return views_[value].Info(); }
  const TensorInfo& InfoOf(const Value& value) const override { return InfoOf(value.Id()); }
  const TensorView* ValuesOf(const Value& value) const override {
    const TensorView& view = views_[value.Id()];
    return view.Data() != nullptr ? &view : nullptr;
  }
  /// The layer's inputs, for its operator's definition. `storage` holds the list.
  Operands OperandsOf(const Layer& layer, std::vector<const TensorView*>& storage) const;
  /// In one run of a layer whose shapes are known. A multiply-add counts as two.
  int64_t CountOperations(const Layer& layer) const;

  /// `inputs` need data only where the stage is keyed on it. If this throws, nothing changes.
  void Update(std::span<const TensorView> inputs);

  // These refer to the last update, unless that was the first.
  std::span<const Change> Changes() const { return changes_; }
  /// The ids of the layers that read a changed value.
  std::span<const int> RevisitedLayers() const { return revisited_; }
  bool ReachedMostLayers() const;
  void Revert();

 private:
  struct Wiring;

  void SetShape(int value, const Shape& shape);
  bool HaveSameShape(int value, int other);
  void SetValues(int value, const TensorView& values);
  void SetValues(int value, Tensor values);
  void Set(int value, const Shape& shape, std::shared_ptr<const Tensor> values);
  void NoteChange(int value);
  /// Returns false if the layer has no twin, or that has other inputs.
  bool FollowTwin(int layer);
  void Revisit(const Layer& layer);
  void Propagate();

  const Stage& stage_;
  /// By value id. A view has data only if another shape depends on it.
  BudgetedVector<TensorView> views_;
  BudgetedVector<std::shared_ptr<const Tensor>> values_;
  /// By value id. Equal tags mean equal shapes, and take no cache miss to compare.
  std::vector<uint64_t> tags_;
  uint64_t next_tag_;
  std::shared_ptr<const Wiring> wiring_;
  /// By layer id: an input has changed.
  std::vector<uint8_t> is_stale_;
  bool is_complete_ = false;
  BudgetedVector<Change> changes_;
  std::vector<int> revisited_;
  size_t computed_bytes_ = 0;
  std::vector<const TensorView*> operands_;
};

}  // namespace tenon

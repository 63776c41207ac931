#pragma once

#include <cstddef>
#include <vector>

#include "base/memory_budget.h"
#include "tenon/backend/layer.h"

namespace tenon {

/// What a run's scatters have overwritten in place, so that a run that fails can put it back.
class UndoLog {
 public:
  /// Keeps the elements of `data` that `scatter` is about to change, whose shape is `updates`.
  void Record(const Layer& scatter, const MutableTensorView& data, const TensorView& indices,
              const Shape& updates);
  /// Restores all that was recorded since `Clear`. It allocates nothing, and cannot be stopped.
  void Undo();
  void Clear() { count_ = 0; }

 private:
  struct Entry {
    const Layer* scatter = nullptr;
    Operator read = ops::Input{};
    Operator write = ops::Input{};
    MutableTensorView data{};
    TensorView indices{};
    MutableTensorView values{};
    BudgetedVector<std::byte> index_bytes{};
    BudgetedVector<std::byte> value_bytes{};
  };

  /// Those past `count_` are kept for their memory.
  std::vector<Entry> entries_;
  size_t count_ = 0;
};

}  // namespace tenon

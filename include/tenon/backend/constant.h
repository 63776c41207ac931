#pragma once

#include <functional>
#include <memory>

#include "tenon/export.h"
#include "tenon/tensor.h"

namespace tenon {

/// A tensor whose values are fixed before any run. A large one is a recipe over the model's
/// file (transpose these bytes, widen those), so only its packed form need stay in memory.
class TENON_API Constant {
 public:
  explicit Constant(Tensor values);
  /// `recipe` returns a tensor that matches `info`, and may be called from any thread, many times.
  /// `cost` counts the recipes that one call runs, itself included.
  Constant(const TensorInfo& info, std::function<Tensor()> recipe, int cost = 1);

  const TensorInfo& Info() const;
  /// The values, dense and aligned for their type. A recipe runs anew for each call, and throws
  /// `Io` if the model's file has changed.
  Tensor Load() const;
  /// Zero if the values are in memory.
  int Cost() const;
  /// The same for a constant and its copies.
  const void* Identity() const { return state_.get(); }

 private:
  friend struct ConstantRecipe;
  struct State;

  explicit Constant(std::shared_ptr<const State> state);

  std::shared_ptr<const State> state_;
};

}  // namespace tenon

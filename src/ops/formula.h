// For an operator that stands for several others, and is defined by them.
#pragma once

#include <deque>
#include <optional>

#include "tenon/operator.h"

namespace tenon {

/// Applies operators one after another: their shape rules alone, or their reference kernels too.
/// It owns what it returns.
class Formula {
 public:
  using Term = const TensorView*;
  using Function = Term (*)(Formula& formula, const Operator& op, const Operands& inputs);

  Term Apply(const Operator& op, std::initializer_list<Term> inputs,
             const std::optional<Encoding>& encoding = std::nullopt);
  Term Number(float number);
  Term Axis(int64_t axis);

  /// The shape rule and the reference kernel of an operator whose one result is `kFunction`'s.
  template <Function kFunction>
  static std::vector<TensorInfo> Infer(const Operator& op, const Operands& inputs) {
    Formula formula(false);
    return {kFunction(formula, op, inputs)->Info()};
  }

  template <Function kFunction>
  static void Evaluate(const Operator& op, const Operands& inputs,
                       std::span<const MutableTensorView> outputs) {
    Formula formula(true);
    Store(*kFunction(formula, op, inputs), outputs[0]);
  }

 private:
  explicit Formula(bool has_values) : has_values_(has_values) {}

  static void Store(const TensorView& result, const MutableTensorView& output);

  bool has_values_;
  std::deque<Tensor> tensors_;
  std::deque<TensorView> views_;
};

}  // namespace tenon

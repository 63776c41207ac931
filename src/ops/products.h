// What `Convolution` and `MatMul` share: each result is a sum of products of data and weights, plus
// the bias of its channel. Both take data, weights and an optional bias, in that order.
#pragma once

#include <optional>

#include "ops/elements.h"
#include "tenon/operator.h"

namespace tenon {

/// Validates the encodings, and the bias's shape. `channel_axis` is the axis of the weights that
/// may have scales, or -1 if none may. `channels` may be unknown.
void CheckProductOperands(const Operands& inputs, int channel_axis, int64_t channels);

/// Two operations for each of the `depth` products in each result. The count saturates.
int64_t CountProductOperations(const TensorInfo& output, int64_t depth);

/// Computes one result at a time: `Begin`, any number of `Add`, then `Store`. Floats are summed in
/// double, and integers exactly.
class ProductSum {
 public:
  /// Evenly spaced elements of a tensor.
  struct Run {
    int64_t first = 0;
    int64_t stride = 1;
  };

  ProductSum(const Operands& inputs, const MutableTensorView& output);

  void Begin(int64_t channel);
  void Add(Run data, Run weights, int64_t count);
  void Store(int64_t index) const;

 private:
  template <class Data>
  int64_t SumWithBytes(Run data, Run weights, int64_t count) const;
  double SumReals(Run data, Run weights, int64_t count) const;
  int64_t SumIntegers(Run data, Run weights, int64_t count) const;

  const TensorView& data_;
  const TensorView& weights_;
  ElementReader data_reader_;
  ElementReader weight_reader_;
  std::optional<ElementReader> bias_reader_;
  ElementWriter writer_;
  bool is_real_;
  bool is_byte_product_;
  int32_t data_zero_point_;

  int64_t channel_ = 0;
  int32_t weight_zero_point_ = 0;
  double real_sum_ = 0;
  int64_t integer_sum_ = 0;
  WorkMeter meter_;
};

}  // namespace tenon

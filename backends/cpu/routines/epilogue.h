// What `Convolution` and `MatMul` do with their sums, and which sums they can take.
#pragma once

#include "cpu/routine.h"

namespace tenon::cpu {

/// The encodings of data, weights and bias. `depth`, the products in a sum, may be unknown.
Support SupportProducts(const Layer& layer, int64_t depth);

/// The bias, the fused layers and the output of a product, seen as rows of channels.
class Epilogue {
 public:
  Epilogue(const Request& request, int64_t channels);

  /// `scales` are those that `PackedWeights` keeps for integer sums.
  Destination At(const Addresses& addresses, const float* scales, int64_t row,
                 int64_t channel) const;

 private:
  FloatEpilogue floats_{};
  IntegerEpilogue integers_{};
  int64_t element_size_;
  int64_t output_stride_;
  int64_t residual_stride_ = 0;
  bool has_bias_;
  bool has_residual_;
  bool has_slopes_;
};

}  // namespace tenon::cpu

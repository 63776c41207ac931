// What `Convolution` and `MatMul` do with their sums.
#pragma once

#include "cpu/routine.h"

namespace tenon::cpu {

/// The bias, the fused layers and the output of a product, seen as rows of channels.
class Epilogue {
 public:
  Epilogue(const Request& request, int64_t channels);

  /// Begins a run. A dynamic product's data has a new zero point in each, which this reads.
  void TakeZeroPoint(const Addresses& addresses) const;
  /// The stored value that stands for zero, as padding does.
  int DataZeroPoint() const { return zero_point_; }
  ByteFormat DataFormat() const { return integers_.input; }

  /// `scales` are those that `PackedWeights` keeps for integer sums. The output's address is that
  /// of row `origin`.
  Destination At(const Addresses& addresses, const float* scales, int64_t row, int64_t channel,
                 int64_t origin = 0) const;

 private:
  FloatEpilogue floats_{};
  /// A routine belongs to one context, so it has one run at a time.
  mutable IntegerEpilogue integers_{};
  mutable int zero_point_;
  DataType data_type_;
  int64_t element_size_;
  int64_t output_stride_;
  int64_t residual_stride_ = 0;
  /// Zero if there is no bias.
  int64_t bias_size_;
  bool has_residual_;
  bool has_slopes_;
  bool is_dynamic_;
  /// For a dynamic product.
  bool has_float_bias_ = false;
  bool has_channel_scales_ = false;
};

}  // namespace tenon::cpu

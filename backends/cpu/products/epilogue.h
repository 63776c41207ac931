// What `Convolution` and `MatMul` do with their sums.
#pragma once

#include "cpu/routine.h"

namespace tenon::cpu {

/// The bias, the fused layers and the output of a product, seen as rows of channels.
class Epilogue {
 public:
  Epilogue(const Request& request, int64_t channels);

  /// `scales` are those that `PackedWeights` keeps for integer sums. The output's address is that
  /// of row `origin`.
  Destination At(const Addresses& addresses, const float* scales, int64_t row, int64_t channel,
                 int64_t origin = 0) const;

 private:
  FloatEpilogue floats_{};
  IntegerEpilogue integers_{};
  int64_t element_size_;
  int64_t output_stride_;
  int64_t residual_stride_ = 0;
  /// Zero if there is no bias.
  int64_t bias_size_;
  bool has_residual_;
  bool has_slopes_;
};

}  // namespace tenon::cpu

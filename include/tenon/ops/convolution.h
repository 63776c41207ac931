#pragma once

#include "tenon/operator.h"
#include "tenon/ops/window.h"

namespace tenon::ops {

/// Cross-correlation over one to three spatial axes, channels last.
///
/// Inputs: data [N, spatial..., C], weights [O, kernel..., C / groups], optional bias [O].
/// Quantized weights may have a scale for each output channel. With quantized data the bias is
/// int32, in units of the data's scale times the weights' scale.
struct Convolution {
  Window window{};
  int64_t groups = 1;

  TENON_FIELDS(window, groups)
  TENON_API static const OperatorDefinition& Definition();
};

/// The reverse flow of a `Convolution`: each element of the data adds a copy of the kernel to the
/// result, from which the padding is then cut. Its inputs are as for `Convolution`.
///
/// `SameUpper` and `SameLower` cut what it takes to leave `output_size`, by default the data's size
/// times the stride.
struct TransposedConvolution {
  Window window{};
  int64_t groups = 1;
  /// For each spatial axis, elements to add at the end before the padding is cut.
  std::vector<int64_t> output_padding{};
  std::vector<int64_t> output_size{};

  TENON_FIELDS(window, groups, output_padding, output_size)
  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops

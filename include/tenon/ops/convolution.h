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

  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops

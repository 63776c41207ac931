#pragma once

#include "tenon/operator.h"
#include "tenon/ops/window.h"

namespace tenon::ops {

enum class PoolingFunction { Max, Average };

/// Pooling of data [N, spatial..., C] over one to three spatial axes. Padding never wins a maximum.
struct Pooling {
  PoolingFunction function = PoolingFunction::Max;
  std::vector<int64_t> kernel{};
  Window window{};
  /// Keep a last window that overhangs the padding, provided that it starts before the data ends.
  bool ceil_mode = false;
  /// Count padding, as zeros, in an average. A `ceil_mode` overhang never counts.
  bool count_padding = false;

  TENON_FIELDS(function, kernel, window, ceil_mode, count_padding)
  TENON_API static const OperatorDefinition& Definition();
};

/// Where `pooling` finds each maximum: the int64 index of the first one among the spatial positions
/// of its own image and channel.
struct MaxPoolingIndices {
  Pooling pooling{};
  /// Number the positions with the first spatial axis varying fastest.
  bool column_major = false;

  TENON_FIELDS(pooling, column_major)
  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops

#pragma once

#include "tenon/ops/quantization.h"

namespace tenon {

/// Where the scale or the zero point of each element of the data is. The data's shape is known.
struct ParameterLayout {
  ParameterLayout(const Shape& data, const Shape& parameters, int blocked_axis, int64_t size);

  /// For the first element of a row, which runs along the data's last axis.
  int64_t RowOffset(int64_t row) const;
  /// The number of consecutive elements of a row that share one parameter.
  int64_t RunLength() const;

  Shape shape;
  /// Zero where the parameters broadcast.
  Strides strides{};
  int axis = 0;
  int64_t block_size = 1;
};

}  // namespace tenon

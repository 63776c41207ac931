#pragma once

#include <cstdint>

#include "tenon/ops/reduction.h"

namespace tenon {

/// Windows of pixels that are each reduced to one, channel by channel. Strides count elements.
struct WindowReduction {
  ops::ReduceFunction function;
  const void* input;
  int64_t rows;
  int64_t row_stride;
  int64_t columns;
  int64_t column_stride;
  int64_t channels;
  void* output;
  /// There are this many windows, evenly spaced.
  int64_t windows;
  int64_t input_step;
  int64_t output_step;
  /// Outside the rows, for a window in three dimensions.
  int64_t planes = 1;
  int64_t plane_stride = 0;
};

}  // namespace tenon

// What a depthwise kernel offers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/kernels/operands.h"

namespace tenon::cpu {

struct DepthwiseShape {
  SlidingAxis y;
  SlidingAxis x;
  int64_t channels;
};

/// Some output rows and channels of one image. `first_channel` is a multiple of `channel_block`.
struct DepthwiseBlock {
  const DepthwiseShape* shape;
  /// Row `r` lies in place `r % ring_rows`.
  const void* image;
  int64_t ring_rows;
  int64_t row_stride;
  int64_t pixel_stride;
  const std::byte* weights;
  int64_t first_row;
  int64_t end_row;
  int64_t first_channel;
  int64_t end_channel;
  /// From the first pixel of `first_row`. There is no residual.
  Destination destination;
  std::byte* scratch;
  /// Hints: the image, or the result, is too large to be in a near cache.
  bool streams_input = false;
  bool streams_output = false;
};

/// The packing depends on the channels and the kernel's size alone.
struct DepthwiseKernel {
  int channel_block;
  size_t (*packed_bytes)(const DepthwiseShape& shape);
  void (*pack)(const DepthwiseShape& shape, const WeightMatrix& weights, std::byte* packed);
  size_t (*scratch_bytes)(const DepthwiseShape& shape);
  void (*run)(const DepthwiseBlock& block);
};

}  // namespace tenon::cpu

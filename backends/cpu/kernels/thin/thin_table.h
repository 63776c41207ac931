// What the kernel of thin convolutions offers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/kernels/operands.h"

namespace tenon::cpu {

inline constexpr int64_t kMostThinOutputs = 512;

/// A float32 convolution with one group.
struct ThinShape {
  SlidingAxis y;
  SlidingAxis x;
  int64_t inputs;
  int64_t outputs;
};

/// Some output pixels of one image, counted row by row.
struct ThinBlock {
  const ThinShape* shape;
  /// Row `r` lies in place `r % ring_rows`.
  const float* image;
  int64_t ring_rows;
  int64_t row_stride;
  /// Pixels have no gaps, unless the window is one pixel wide and has no padding at its sides.
  int64_t pixel_stride;
  const std::byte* weights;
  int64_t first_pixel;
  int64_t end_pixel;
  /// From `first_pixel`.
  Destination destination;
  /// A hint: the image is too large to be in a near cache.
  bool streams_input;
};

/// The packing depends on the channels and the kernel's size alone, and the order in which a sum is
/// taken does not depend on the block.
struct ThinKernel {
  /// A multiple of this many pixels leaves no short tile.
  int tile_pixels;
  /// Whether it can run the shape, and is quicker than the GEMM.
  bool (*suits)(const ThinShape& shape);
  size_t (*packed_bytes)(const ThinShape& shape);
  void (*pack)(const ThinShape& shape, const WeightMatrix& weights, std::byte* packed);
  void (*run)(const ThinBlock& block);
};

}  // namespace tenon::cpu

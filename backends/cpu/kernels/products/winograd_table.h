// What a kernel of Winograd's method offers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/kernels/products/gemm_table.h"

namespace tenon::cpu {

/// Winograd's convolution F(m, 3) makes a tile of m x m results from (m + 2)^2 products for each
/// pair of channels, in place of 9 m^2. Each of those *points* is a matrix product of its own. This
/// is one tile's, or one output channel's: some channels for each point, with room for whole
/// panels.
struct WinogradPoints {
  void* data;
  int64_t point_stride;
  int64_t channels;
};

/// The pixels under a tile, row by row, and how many of its results lie in the image.
struct WinogradPixels {
  const void* const* pixels;
  int64_t rows;
  int64_t columns;
  /// How much each channel counts in the search for outliers, up to 1. Null if all count alike.
  const float* gains;
};

/// The results of a tile that lie in the image. Steps count the destination's rows.
struct WinogradResults {
  const Destination* destination;
  int64_t first_channel;
  int64_t first_pixel;
  int64_t rows;
  int64_t row_step;
  int64_t columns;
  int64_t column_step;
};

struct WinogradKernel {
  /// The largest m + 2.
  static constexpr int kMostSpan = 6;

  /// m.
  int side;
  /// Bytes in a point of pixels or weights. A sum has four.
  int point_size;
  /// Multiplies evenly spaced rows of points by this many columns at most, into dense rows of sums.
  const GemmKernel* gemm;
  int strip_columns;
  /// From one output channel's dense [3][3][channels] weights. Floats ignore the formats. Both
  /// return false for numbers that the method would spread where the direct sum does not. Floats
  /// add the magnitudes of each channel's taps to `norms`.
  bool (*from_weights)(const void* weights, const ByteFormat* format, const WinogradPoints& points,
                       float* norms);
  bool (*from_pixels)(const WinogradPixels& tile, const ByteFormat* format,
                      const WinogradPoints& points);
  /// Adds the bias and applies the epilogue. It may change the sums.
  void (*to_results)(const WinogradPoints& sums, const WinogradResults& results);
  /// Undoes `from_weights` for one packed panel, `point_bytes` apart for each point, and gives the
  /// panel of a direct sum over nine segments. Null where every tile suits the method.
  void (*to_taps)(const std::byte* points, size_t point_bytes, int64_t depth,
                  std::byte* taps) = nullptr;
};

}  // namespace tenon::cpu

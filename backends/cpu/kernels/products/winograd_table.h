// What a kernel of Winograd's method offers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/kernels/products/gemm_table.h"

namespace tenon::cpu {

/// Winograd's convolution F(m, r) makes m results of r taps from m + r - 1 products for each pair
/// of channels, in place of m r. Over two axes, all these numbers are squared. Each of those
/// *points* is a matrix product of its own. These are some channels for each point of some tiles,
/// or of one output channel's weights, with room for whole vectors.
struct WinogradPoints {
  void* data;
  int64_t point_stride;
  int64_t channels;
  int64_t tile_stride = 0;
};

/// The pixels under a tile. Masks have a bit for each pixel or result, row by row.
struct WinogradSource {
  /// Bytes from the data's start to the first pixel, which may be padding.
  int64_t offset;
  /// The pixels and the results that lie in the image.
  uint64_t pixels;
  uint32_t results;
  /// The kernel sets it, for numbers that the method would spread where the direct sum does not.
  bool has_outlier;
};

struct WinogradPixels {
  const std::byte* data;
  /// Bytes from a tile's first pixel to each.
  const int64_t* offsets;
  /// A pixel of zeros.
  const std::byte* padding;
  WinogradSource* tiles;
  int64_t count;
  /// How much each channel counts in the search for outliers, up to 1. Null if all count alike.
  const float* gains;
  /// Of a `LeakyRelu` that the pixels pass through first. Only a kernel over one axis reads it.
  float slope;
  /// Only an integer kernel reads it.
  const ByteFormat* format;
};

/// The results of a tile: the destination's row for the first, and a mask of those to store.
struct WinogradTarget {
  int64_t first_row;
  uint32_t results;
};

struct WinogradResults {
  const Destination* destination;
  int64_t first_channel;
  /// Rows from a tile's first result to each.
  const int64_t* offsets;
  const WinogradTarget* tiles;
  int64_t count;
};

struct WinogradKernel {
  static constexpr int kMostPoints = 36;

  /// m and r, along one axis or along each of two.
  int side;
  int taps;
  int axes;
  /// Bytes in a point of pixels or weights. A sum has four.
  int point_size;
  /// Multiplies rows of points by this many columns at most, into dense rows of sums. An integer
  /// one needs evenly spaced rows.
  const GemmKernel* gemm;
  int strip_columns;
  /// From the channels of each of one output channel's taps. Floats ignore the format, add the
  /// magnitudes of each channel's taps to `norms`, and return false if one is huge or not finite.
  bool (*from_weights)(const void* const* taps, const ByteFormat* format,
                       const WinogradPoints& points, float* norms);
  void (*from_pixels)(const WinogradPixels& pixels, const WinogradPoints& points);
  /// Adds the bias and applies the epilogue.
  void (*to_results)(const WinogradPoints& sums, const WinogradResults& results);
  /// Undoes `from_weights` for one packed panel, `point_bytes` apart for each point, and gives the
  /// panel of a direct sum with a segment for each tap. Null where every tile suits the method.
  void (*to_taps)(const std::byte* points, size_t point_bytes, int64_t depth,
                  std::byte* taps) = nullptr;
};

}  // namespace tenon::cpu

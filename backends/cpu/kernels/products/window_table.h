// What a kernel offers that reads the windows of an 8-bit convolution in place.
#pragma once

#include <cstdint>

#include "cpu/kernels/products/gemm_table.h"

namespace tenon::cpu {

/// Rows of pixels, to be copied without gaps, with padding on either side.
struct StagedRows {
  /// The first pixel of the first row. Null for rows of padding, which have no `pixels`.
  const uint8_t* source;
  int64_t rows;
  int64_t row_stride;
  int64_t pixels;
  int64_t pixel_stride;
  int64_t channels;
  /// Bytes of padding.
  int64_t before;
  int64_t after;
  ByteFormat format;
  uint8_t* target;
  int64_t target_stride;
};

/// A GEMM whose rows are windows: bytes at the same offsets from one pointer each.
struct WindowKernel {
  /// Staging may write this far past the end of a row.
  static constexpr int64_t kOverrun = 64;
  /// The sum of a window's bytes must fit in 22 bits.
  static constexpr int64_t kMostDepth = 16'384;
  /// What a kernel that copies may use beyond `copy_size` for each byte.
  static constexpr int64_t kCopySlack = 512;

  /// It packs as `integer_gemm` does. Segments are multiples of four deep.
  GemmKernel gemm;
  void (*stage)(const StagedRows& rows);
  /// The room that it needs after the staged pixels, for each of their bytes, if it multiplies a
  /// copy in a form of its own.
  int copy_size = 0;
  /// Whether it takes only windows that overlap, whose pixels are always staged. `integer_gemm` is
  /// as quick for the others.
  bool needs_overlap = false;
  /// It takes only segments that are a multiple of this deep, and at most so many columns.
  int granule = 4;
  int64_t most_columns = INT64_MAX;
};

}  // namespace tenon::cpu

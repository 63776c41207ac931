// What a GEMM kernel offers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/kernels/operands.h"

namespace tenon::cpu {

/// The pixels under a block of windows.
struct StagedWindows {
  /// Null if the kernel reads the image itself. Otherwise each window starts after the one before.
  uint8_t* pixels;
  int64_t bytes;
  int32_t pixel_bytes;
  /// Where the segments of a window lie, in bytes from its first: lines of `across` segments each.
  int32_t across;
  int32_t step;
  int32_t line_step;
};

/// Memory that a routine needs next, which the float GEMM asks for little by little as it works.
struct Lookahead {
  struct Range {
    uintptr_t begin;
    uintptr_t end;
  };

  /// Those that are left.
  Range* next;
  Range* end;
  float bytes_per_product;
};

/// Some rows of activations times some columns of weights. A row is `segments` runs of
/// `segment_depth` elements, each read where it lies, as a convolution's taps are.
struct GemmBlock {
  /// [segments][rows].
  const void* const* pointers;
  int64_t rows;
  int64_t segments = 1;
  int64_t segment_depth;
  /// The whole packed matrix. `first_column` is a multiple of the panel's width, below
  /// `end_column`.
  const std::byte* weights = nullptr;
  int64_t first_column = 0;
  int64_t end_column = 0;
  Destination destination{};
  std::byte* scratch;
  /// A hint: the weights are in the cache, and the results and the next block's rows are not.
  bool streams_rows = false;
  /// The whole product has this one row, so its sums may take an order of their own.
  bool is_vector = false;
  /// For a `WindowKernel` alone, whose `pointers` are those of the first segment.
  StagedWindows staged{};
  Lookahead* lookahead = nullptr;
};

/// The order in which a sum is taken depends on neither the block's rows nor its columns.
struct GemmKernel {
  int tile_rows;
  int panel_columns;
  size_t (*packed_bytes)(int64_t columns, int64_t depth);
  /// With `finish`, it fills every byte that the kernel reads. `packed` is the whole matrix's.
  void (*pack)(const WeightMatrix& weights, std::byte* packed);
  size_t (*scratch_bytes)(int64_t rows, int64_t depth);
  void (*run)(const GemmBlock& block);
  /// Zero if `pack` needs the whole matrix at once.
  int part_columns = 0;
  /// Follows the last part, unless it is null. `weights` is the whole matrix, without its data.
  void (*finish)(const WeightMatrix& weights, std::byte* packed) = nullptr;
  /// What each block of `block_parameters` adds to the packed bytes. Null if it takes none.
  size_t (*block_bytes)(int64_t columns) = nullptr;
};

}  // namespace tenon::cpu

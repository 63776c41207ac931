// How Winograd's method cuts images into tiles, and a long kernel into segments.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "base/arithmetic.h"
#include "cpu/kernels/kernel_table.h"
#include "cpu/products/convolution_geometry.h"

namespace tenon::cpu {

/// A kernel, and which way its tiles lie if they are lines.
struct WinogradMethod {
  const WinogradKernel* kernel;
  bool is_vertical;
};

/// Tiles along one axis. With dilation, each phase of the axis is tiled as an image of its own. An
/// axis that is not transformed has the rule F(1, 1).
///
/// A kernel with more taps than the rule is a sum of *segments*. Each starts a tile's side after
/// the one before, so its pixels are those of the next tile of the same phase.
struct TiledAxis {
  TiledAxis(const SlidingAxis& sliding, int64_t tile_side, int64_t rule_taps);

  int64_t Span() const { return side + taps - 1; }
  int64_t FirstResult(int64_t tile) const {
    return axis.dilation == 1 ? tile * side : tile / phases * side * axis.dilation + tile % phases;
  }
  /// How many of the tile's results lie in the image.
  int64_t Results(int64_t tile) const;
  /// Which of the kernel's taps a segment's is. Negative for one that is zero: it lies past the
  /// kernel's end, or is the next segment's.
  int64_t KernelTap(int64_t segment, int64_t tap) const;

  SlidingAxis axis;
  int64_t side;
  int64_t taps;
  int64_t segments;
  int64_t phases;
  int64_t count;
};

/// Some consecutive tiles, and the memory that describes them.
struct TileBlock {
  int64_t first_tile;
  int64_t tiles;
  /// For each tile.
  WinogradTarget* targets;
  /// What the tiles' segments read. Along a row, neighbouring tiles share them.
  WinogradSource* sources;
  /// [segments][tiles]: the bytes to each one's source, at the stride that `List` was given.
  int64_t* places;
  int64_t source_count = 0;
};

/// The tiles of all the images, numbered line by line.
class WinogradTiles {
 public:
  /// One of a kernel's taps, by its plane, row and column. All are negative for none.
  struct Tap {
    int64_t plane;
    int64_t row;
    int64_t column;
  };

  WinogradTiles(const ConvolutionGeometry& shape, WinogradMethod method);

  const ConvolutionGeometry& Geometry() const { return shape_; }
  const TiledAxis& Y() const { return y_; }
  const TiledAxis& X() const { return x_; }
  int64_t Count() const { return shape_.images * y_.count * x_.count; }
  int64_t Points() const { return y_.Span() * x_.Span(); }
  /// Each plane of the kernel has segments of its own.
  int64_t RowSegments() const { return shape_.z.kernel * y_.segments; }
  int64_t Segments() const { return RowSegments() * x_.segments; }
  int64_t SegmentTaps() const { return y_.taps * x_.taps; }
  /// Whether the segments leave out no tap.
  bool CoverKernel() const;
  Tap KernelTap(int64_t segment, int64_t tap) const;

  /// As `WinogradPixels` and `WinogradResults` take them.
  using Offsets = std::array<int64_t, WinogradKernel::kMostPoints>;
  Offsets PixelOffsets() const;
  Offsets ResultOffsets() const;

  /// For a block of `tiles` or fewer, wherever it starts.
  int64_t MostSources(int64_t tiles) const;
  /// Fills in the block's lists.
  void List(TileBlock& block, int64_t source_stride) const;

  /// Calls `visit(image, row, first column, end column)` for about the results of some tiles. Tiles
  /// that interleave by their phases all count with the first of them.
  template <class Visit>
  void ForEachRow(int64_t first_tile, int64_t end_tile, const Visit& visit) const {
    const auto column_of = [&](int64_t tile) {
      return std::min(shape_.x.output, x_.FirstResult(RoundUp(tile, x_.phases)));
    };
    for (int64_t line = first_tile / x_.count; line * x_.count < end_tile; ++line) {
      const int64_t begin = column_of(std::max<int64_t>(first_tile - line * x_.count, 0));
      const int64_t end = column_of(std::min(end_tile - line * x_.count, x_.count));
      const int64_t first_row = y_.FirstResult(line % y_.count);
      for (int64_t row = 0, rows = y_.Results(line % y_.count); row < rows; ++row) {
        visit(line / y_.count, first_row + row * shape_.y.dilation, begin, end);
      }
    }
  }

 private:
  void ListTargets(int64_t line, int64_t column, int64_t count, WinogradTarget* targets) const;
  void ListSources(int64_t line, int64_t row_segment, int64_t column, int64_t count,
                   WinogradSource* sources) const;

  ConvolutionGeometry shape_;
  TiledAxis y_;
  TiledAxis x_;
};

}  // namespace tenon::cpu

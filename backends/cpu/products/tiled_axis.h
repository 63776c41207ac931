// How Winograd's method cuts an image into tiles.
#pragma once

#include <algorithm>

#include "base/arithmetic.h"
#include "cpu/kernels/kernel_table.h"

namespace tenon::cpu {

/// Tiles along one axis. With dilation, each phase of the axis is tiled as an image of its own.
struct TiledAxis {
  TiledAxis(const SlidingAxis& sliding, int64_t tile_side)
      : axis(sliding),
        side(tile_side),
        phases(std::min(axis.dilation, axis.output)),
        count(phases * DivideRoundingUp(DivideRoundingUp(axis.output, axis.dilation), side)) {}

  int64_t FirstResult(int64_t tile) const {
    return axis.dilation == 1 ? tile * side : tile / phases * side * axis.dilation + tile % phases;
  }
  /// How many of the tile's results lie in the image.
  int64_t Results(int64_t tile) const {
    const int64_t left = std::max<int64_t>(0, axis.output - FirstResult(tile));
    return std::min(side, axis.dilation == 1 ? left : DivideRoundingUp(left, axis.dilation));
  }
  /// The position of a pixel, counted from the tile's first. It is negative for padding.
  int64_t Pixel(int64_t tile, int64_t index) const {
    const int64_t position = FirstResult(tile) - axis.padding + index * axis.dilation;
    return position < axis.input ? position : -1;
  }

  SlidingAxis axis;
  int64_t side;
  int64_t phases;
  int64_t count;
};

}  // namespace tenon::cpu

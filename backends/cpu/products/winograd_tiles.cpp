#include "cpu/products/winograd_tiles.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace tenon::cpu {
namespace {

TiledAxis TileAxis(const SlidingAxis& axis, WinogradMethod method, bool is_vertical) {
  return method.kernel->axes == 2 || method.is_vertical == is_vertical
             ? TiledAxis(axis, method.kernel->side, method.kernel->taps)
             : TiledAxis(axis, 1, 1);
}

/// Which of `count` positions, a dilation apart, lie below `end`: one bit of each `spacing`.
uint64_t MaskWithin(int64_t first, int64_t count, int64_t dilation, int64_t end, int64_t spacing) {
  if (spacing == 1 && first >= 0 && first + (count - 1) * dilation < end) {
    return (uint64_t{1} << count) - 1;
  }
  uint64_t mask = 0;
  for (int64_t index = 0, position = first; index < count; ++index, position += dilation) {
    mask |= static_cast<uint64_t>(position >= 0 && position < end) << index * spacing;
  }
  return mask;
}

uint64_t PixelMask(const TiledAxis& tiled, int64_t first_result, int64_t spacing) {
  const SlidingAxis& axis = tiled.axis;
  return MaskWithin(first_result - axis.padding, tiled.Span(), axis.dilation, axis.input, spacing);
}

uint32_t ResultMask(const TiledAxis& tiled, int64_t first_result, int64_t spacing) {
  return static_cast<uint32_t>(
      MaskWithin(first_result, tiled.side, tiled.axis.dilation, tiled.axis.output, spacing));
}

/// Calls `visit(index, first result)` for `count` tiles from `first` on, without dividing for each.
template <class Visit>
void ForEachTile(const TiledAxis& tiled, int64_t first, int64_t count, const Visit& visit) {
  const int64_t leap = tiled.side * tiled.axis.dilation - (tiled.phases - 1);
  int64_t result = tiled.FirstResult(first);
  for (int64_t index = 0, phase = first % tiled.phases; index < count; ++index) {
    visit(index, result);
    phase = phase + 1 == tiled.phases ? 0 : phase + 1;
    result += phase == 0 ? leap : 1;
  }
}

}  // namespace

TiledAxis::TiledAxis(const SlidingAxis& sliding, int64_t tile_side, int64_t rule_taps)
    : axis(sliding),
      side(tile_side),
      taps(rule_taps),
      segments(1 + DivideRoundingUp(std::max<int64_t>(axis.kernel - taps, 0), side)),
      phases(std::min(axis.dilation, axis.output)),
      count(phases * DivideRoundingUp(DivideRoundingUp(axis.output, axis.dilation), side)) {}

int64_t TiledAxis::Results(int64_t tile) const {
  const int64_t left = std::max<int64_t>(0, axis.output - FirstResult(tile));
  return std::min(side, DivideRoundingUp(left, axis.dilation));
}

int64_t TiledAxis::KernelTap(int64_t segment, int64_t tap) const {
  const int64_t index = segment * side + tap;
  return index < axis.kernel && (tap < side || segment + 1 == segments) ? index : -1;
}

WinogradTiles::WinogradTiles(const ConvolutionGeometry& shape, WinogradMethod method)
    : shape_(shape), y_(TileAxis(shape.y, method, true)), x_(TileAxis(shape.x, method, false)) {}

bool WinogradTiles::CoverKernel() const {
  return (y_.segments == 1 || y_.taps >= y_.side) && (x_.segments == 1 || x_.taps >= x_.side);
}

WinogradTiles::Tap WinogradTiles::KernelTap(int64_t segment, int64_t tap) const {
  const int64_t row = y_.KernelTap(segment / x_.segments % y_.segments, tap / x_.taps);
  const int64_t column = x_.KernelTap(segment % x_.segments, tap % x_.taps);
  return row >= 0 && column >= 0 ? Tap{segment / x_.segments / y_.segments, row, column}
                                 : Tap{-1, -1, -1};
}

WinogradTiles::Offsets WinogradTiles::PixelOffsets() const {
  Offsets offsets{};
  for (int64_t pixel = 0; pixel < Points(); ++pixel) {
    offsets[pixel] = (pixel / x_.Span() * shape_.y.dilation * shape_.strides.row +
                      pixel % x_.Span() * shape_.x.dilation * shape_.strides.pixel) *
                     shape_.element_size;
  }
  return offsets;
}

WinogradTiles::Offsets WinogradTiles::ResultOffsets() const {
  Offsets offsets{};
  for (int64_t result = 0; result < y_.side * x_.side; ++result) {
    offsets[result] = result / x_.side * shape_.y.dilation * shape_.x.output +
                      result % x_.side * shape_.x.dilation;
  }
  return offsets;
}

int64_t WinogradTiles::MostSources(int64_t tiles) const {
  const int64_t lines =
      std::min(shape_.images * y_.count, 1 + DivideRoundingUp(tiles - 1, x_.count));
  return RowSegments() * (tiles + (x_.segments - 1) * std::min(tiles, lines * x_.phases));
}

void WinogradTiles::List(TileBlock& block, int64_t source_stride) const {
  block.source_count = 0;
  int64_t line = block.first_tile / x_.count;
  int64_t column = block.first_tile % x_.count;
  for (int64_t done = 0; done < block.tiles; ++line, column = 0) {
    const int64_t count = std::min(block.tiles - done, x_.count - column);
    ListTargets(line, column, count, block.targets + done);
    // Each further segment needs one more source for each phase among these tiles.
    const int64_t added = std::min(count, x_.phases);
    int64_t* places = block.places + done;
    for (int64_t row = 0; row < RowSegments(); ++row) {
      for (int64_t segment = 0; segment < x_.segments; ++segment, places += block.tiles) {
        const int64_t fresh = segment == 0 ? count : added;
        ListSources(line, row, column + segment * x_.phases + count - fresh, fresh,
                    block.sources + block.source_count);
        block.source_count += fresh;
        for (int64_t index = 0; index < count; ++index) {
          places[index] = (block.source_count - count + index) * source_stride;
        }
      }
    }
    done += count;
  }
}

void WinogradTiles::ListTargets(int64_t line, int64_t column, int64_t count,
                                WinogradTarget* targets) const {
  const TiledAxis x = x_;
  const int64_t row = y_.FirstResult(line % y_.count);
  const int64_t first_pixel = shape_.FirstPixel(line / y_.count, row);
  const uint32_t rows = ResultMask(y_, row, x.side);
  ForEachTile(x, column, count, [&](int64_t index, int64_t result) {
    targets[index] = {first_pixel + result, rows * ResultMask(x, result, 1)};
  });
}

void WinogradTiles::ListSources(int64_t line, int64_t row_segment, int64_t column, int64_t count,
                                WinogradSource* sources) const {
  const TiledAxis x = x_;
  const int64_t row = y_.FirstResult(line % y_.count + row_segment % y_.segments * y_.phases);
  const std::optional<int64_t> plane =
      shape_.PlaneOffset(line / y_.count, row_segment / y_.segments);
  const int64_t pixel_bytes = shape_.strides.pixel * shape_.element_size;
  const int64_t first =
      (plane.value_or(0) + (row - shape_.y.padding) * shape_.strides.row) * shape_.element_size -
      shape_.x.padding * pixel_bytes;
  const uint64_t pixel_rows = plane ? PixelMask(y_, row, x.Span()) : 0;
  const uint32_t result_rows = ResultMask(y_, row, x.side);
  ForEachTile(x, column, count, [&](int64_t index, int64_t result) {
    sources[index] = {first + result * pixel_bytes, pixel_rows * PixelMask(x, result, 1),
                      result_rows * ResultMask(x, result, 1), false};
  });
}

}  // namespace tenon::cpu

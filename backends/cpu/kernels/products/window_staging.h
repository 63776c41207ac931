// What the kernels share that read 8-bit windows in place: staging the pixels, and finding them.
#pragma once

#include "cpu/kernels/kernel_table.h"
#include "cpu/kernels/tiling.h"

namespace tenon::cpu::TENON_ISA {

/// Each run of stores may pass its end, so the runs go from left to right.
inline void StageRows(const StagedRows& shared) {
  using Piece = uint8_t __attribute__((vector_size(sizeof(Ints))));
  constexpr int64_t kStep = sizeof(Piece);
  const StagedRows rows = shared;
  const Piece padding = static_cast<uint8_t>(rows.format.offset) + Piece{};
  const Piece flips = rows.format.flip + Piece{};
  const auto pad = [&](uint8_t* target, int64_t count) {
    for (int64_t done = 0; done < count; done = Opaque(done + kStep)) {
      Store(target + done, padding);
    }
  };
  // Pixels without gaps are one run.
  const bool is_dense = rows.pixel_stride == rows.channels;
  const int64_t runs = is_dense ? Least(rows.pixels, 1) : rows.pixels;
  const int64_t length = is_dense ? rows.pixels * rows.channels : rows.channels;
  for (int64_t row = 0; row < rows.rows; ++row) {
    uint8_t* target = rows.target + row * rows.target_stride;
    pad(target, rows.before);
    target += rows.before;
    for (int64_t run = 0; run < runs; ++run, target += length) {
      const uint8_t* source = rows.source + row * rows.row_stride + run * rows.pixel_stride;
      int64_t done = 0;
      for (; done + kStep <= length; done += kStep) {
        Store(target + done, Load<Piece>(source + done) ^ flips);
      }
      for (; done < length; done += kByteLanes) {
        Store(target + done, LoadUpTo(source + done, length - done) ^ rows.format.flip);
      }
    }
    pad(target, rows.after);
  }
}

/// The bytes from a window's first to one of its segments.
inline int32_t SegmentOffset(const StagedWindows& grid, int32_t segment) {
  return segment / grid.across * grid.line_step + segment % grid.across * grid.step;
}

/// The bytes from a window's first to each of its quads. It stores whole vectors.
inline void ListQuadOffsets(const GemmBlock& block, int32_t* offsets) {
  const StagedWindows grid = block.staged;
  const int64_t quads = block.segment_depth / 4;
  for (int64_t left = block.segments, line = 0; left > 0; left -= grid.across, ++line) {
    for (int64_t at = 0; at < grid.across; ++at, offsets += quads) {
      Ints next = 4 * LaneNumbers() + static_cast<int32_t>(line * grid.line_step + at * grid.step);
      for (int64_t quad = 0; quad < quads; quad += kLanes, next += 4 * kLanes) {
        Store(offsets + quad, next);
      }
    }
  }
}

/// The room for a kernel's own copy of the staged pixels.
inline uint8_t* RoomForCopy(const StagedWindows& staged) {
  return staged.pixels + DivideRoundingUp(staged.bytes, kCacheLine) * kCacheLine;
}

/// Points at each window in such a copy, an element of which stands for `kBytes` of them.
template <size_t kBytes, class Element>
void PointIntoCopy(const GemmBlock& block, const Element* copy, const Element** windows) {
  const uint8_t* const pixels = block.staged.pixels;
  const void* const* const pointers = block.pointers;
  for (int64_t row = 0, rows = block.rows; row < rows; ++row) {
    windows[row] = copy + (static_cast<const uint8_t*>(pointers[row]) - pixels) / kBytes;
  }
}

}  // namespace tenon::cpu::TENON_ISA

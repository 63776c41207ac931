// What tiles share: how they cover a block's rows, step through memory, and fetch ahead.
#pragma once

#include "cpu/kernels/vector.h"

namespace tenon::cpu::TENON_ISA {

inline constexpr int64_t kCacheLine = 64;

/// Tiles whose heights differ by one at most: 49 rows are sixes and fives, not sixes and a one.
struct RowTiles {
  explicit RowTiles(int64_t rows, int64_t most = kTileRows)
      : count(DivideRoundingUp(rows, most)), height(rows / count), taller(rows % count) {}

  int64_t count;
  int64_t height;
  /// The first tiles have one row more.
  int64_t taller;
};

/// Runs `Tiles<height, kVectors>::Run`, for a height that is known only at run time.
template <template <int, int> class Tiles, int kVectors, int kRows = kTileRows, class Pass>
void RunTilesOfHeight(int64_t height, Pass& pass, int64_t first_row, int64_t count) {
  if (height == kRows) {
    Tiles<kRows, kVectors>::Run(pass, first_row, count);
  } else if constexpr (kRows > 1) {
    RunTilesOfHeight<Tiles, kVectors, kRows - 1>(height, pass, first_row, count);
  }
}

template <template <int, int> class Tiles, int kVectors, int kRows, class Pass>
void RunTilesOf(const RowTiles& tiles, Pass& pass) {
  if (tiles.taller != 0) {
    RunTilesOfHeight<Tiles, kVectors, kRows>(tiles.height + 1, pass, 0, tiles.taller);
  }
  RunTilesOfHeight<Tiles, kVectors, kRows>(tiles.height, pass, tiles.taller * (tiles.height + 1),
                                           tiles.count - tiles.taller);
}

/// Runs a pass over every row, with tiles one vector wide if `columns` fit in that.
template <template <int, int> class Tiles, int kRows = kTileRows, class Pass>
void RunTiles(const RowTiles& tiles, int64_t columns, Pass& pass) {
  columns > kLanes ? RunTilesOf<Tiles, 2, kRows>(tiles, pass)
                   : RunTilesOf<Tiles, 1, kRows>(tiles, pass);
}

template <class Vector, int kCount>
[[gnu::always_inline]] inline void LoadVectors(const void* source, Vector (&vectors)[kCount]) {
  TENON_UNROLL
  for (int v = 0; v < kCount; ++v) {
    vectors[v] = Load<Vector>(static_cast<const char*>(source) + v * sizeof(Vector));
  }
}

template <class Element, class Vector, int kRows, int kVectors>
[[gnu::always_inline]] inline void LoadTile(const Element* rows, int64_t stride,
                                            Vector (&sums)[kRows][kVectors]) {
  TENON_UNROLL
  for (int r = 0; r < kRows; ++r) {
    LoadVectors(rows, sums[r]);
    rows = Opaque(rows + stride);
  }
}

/// Calls `visit(sum, row, vector)`, row by row.
template <class Vector, int kRows, int kVectors, class Visit>
[[gnu::always_inline]] inline void ForEachSum(Vector (&sums)[kRows][kVectors], const Visit& visit) {
  TENON_UNROLL
  for (int r = 0; r < kRows; ++r) {
    TENON_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      visit(sums[r][v], r, v);
    }
  }
}

/// Evenly spaced pixels, for an unrolled loop. Those that are never read may lie outside the image.
template <class Element>
class PixelCursor {
 public:
  PixelCursor(Element* row, int64_t offset, int64_t stride)
      : address_(reinterpret_cast<uintptr_t>(row) + offset * sizeof(Element)),
        step_(stride * sizeof(Element)) {}

  [[gnu::always_inline]] Element* Next() {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer could not start outside its array
    auto* pixel = reinterpret_cast<Element*>(address_);
    address_ = Opaque(address_ + step_);
    return pixel;
  }

 private:
  uintptr_t address_;
  uintptr_t step_;
};

/// Asks for the line at an address, which need not be valid. Unless it is inlined early, g++ takes
/// it for a function without effect, and drops the calls.
[[gnu::always_inline]] inline void Prefetch(uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): as a pointer it could not pass the weights' end
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
}

template <int kLines>
[[gnu::always_inline]] inline void PrefetchLines(uintptr_t address) {
  TENON_UNROLL
  for (int line = 0; line < kLines; ++line) {
    Prefetch(address + line * kCacheLine);
  }
}

}  // namespace tenon::cpu::TENON_ISA

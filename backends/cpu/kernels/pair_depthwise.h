// The exact 8-bit depthwise convolution for processors that multiply pairs of int16. It works on
// `kWide` channels at a time. Each input row is widened once, with its padding, into a ring in the
// first-level cache, where a cell holds a pixel paired with the pixel under the next tap: one
// multiplication then serves two taps.
//
// Weights are packed as [channels / kWide][kernel height][pairs of taps] cells.
#pragma once

#include "cpu/kernels/byte_rows.h"

namespace tenon::cpu::TENON_ISA {

using Cell = Halves<Ints>;

/// Output pixels in a tile: eight sums, with room for the weights and the epilogue's constants.
inline constexpr int kPairPixels = 4;

/// How widened rows lie in scratch. Cell j starts at input column j * `spacing`, less the padding.
struct Ring {
  explicit Ring(const DepthwiseShape& shape)
      : pairs(Blocks(shape.x.kernel, 2)),
        spacing(shape.x.stride % 2 == 0 ? 2 : 1),
        pixel_step(shape.x.stride / spacing),
        pair_step(2 * shape.x.dilation / spacing),
        cells((Blocks(shape.x.output, kPairPixels) * kPairPixels - 1) * pixel_step +
              (pairs - 1) * pair_step + 1),
        rows(shape.y.kernel) {}

  int64_t pairs;
  int64_t spacing;
  /// Cells from one output pixel to the next, and from one pair of taps to the next.
  int64_t pixel_step;
  int64_t pair_step;
  int64_t cells;
  int64_t rows;
};

/// The ring, and then a pointer for each of its rows.
inline size_t PairDepthwiseScratchBytes(const DepthwiseShape& shape) {
  const Ring ring(shape);
  return ring.rows * (ring.cells * sizeof(Cell) + sizeof(Cell*));
}

inline void StoreCell(Cell* cell, Shorts first, Shorts second) {
  Store(&cell->low, PairLow(first, second));
  Store(&cell->high, PairHigh(first, second));
}

inline void WidenImageRow(const DepthwiseBlock& block, const Ring ring, int64_t row,
                          int64_t channel, Cell* cells) {
  const SlidingAxis x = block.shape->x;
  if (row < 0 || row >= block.shape->y.input) {
    std::memset(cells, 0, ring.cells * sizeof(Cell));
    return;
  }
  const Widener widen(block.destination.integers->input);
  const int64_t stride = block.pixel_stride;
  const int64_t count = block.end_channel - channel;
  const uint8_t* pixels =
      static_cast<const uint8_t*>(block.image) + row * block.row_stride + channel;
  const auto read = [&](int64_t column) __attribute__((always_inline)) {
    return static_cast<uint64_t>(column) < static_cast<uint64_t>(x.input)
               ? widen.ForPairing(LoadUpTo(pixels + column * stride, count))
               : Shorts{};
  };
  Cell* const end = cells + ring.cells;
  int64_t column = -x.padding;
  for (; cells < end && column < 0; ++cells, column += ring.spacing) {
    StoreCell(cells, Shorts{}, read(column + x.dilation));
  }
  if (count >= kWide && column + x.dilation < x.input) {
    const int64_t real = x.input - x.dilation - column;
    const int64_t inside = Least(end - cells, ring.spacing == 2 ? Blocks(real, 2) : real);
    const uint8_t* pixel = pixels + column * stride;
    if (ring.spacing == 1 && x.dilation == 1) {
      Shorts first = widen.ForPairing(Load<Bytes>(pixel));
      for (int64_t cell = 0; cell < inside; ++cell) {
        const Shorts second = widen.ForPairing(Load<Bytes>(pixel += stride));
        StoreCell(cells + cell, first, second);
        first = second;
      }
    } else {
      for (int64_t cell = 0; cell < inside; ++cell, pixel += ring.spacing * stride) {
        StoreCell(cells + cell, widen.ForPairing(Load<Bytes>(pixel)),
                  widen.ForPairing(Load<Bytes>(pixel + x.dilation * stride)));
      }
    }
    cells += inside;
    column += inside * ring.spacing;
  }
  for (; cells < end; ++cells, column += ring.spacing) {
    StoreCell(cells, read(column), read(column + x.dilation));
  }
}

/// One output row. `kPairs` is `ring.pairs` with a pixel step of 1, or 0 for any ring.
template <int kPairs>
void ConvolveRing(const DepthwiseBlock& block, const Ring ring, Cell* const* rows, int64_t row,
                  int64_t channel) {
  const Destination& to = block.destination;
  const int64_t pairs = kPairs != 0 ? kPairs : ring.pairs;
  const int64_t pixel_step = kPairs != 0 ? 1 : ring.pixel_step;
  const int64_t width = block.shape->x.output;
  const int64_t count = block.end_channel - channel;
  const int64_t stride = to.output_stride;
  const Cell* const taps =
      reinterpret_cast<const Cell*>(block.weights) + channel / kWide * ring.rows * pairs;
  const Cell bias = LoadHalves<Ints>(to.bias, channel, count);
  const Halves<Floats> scales = LoadHalves<Floats>(to.factors, channel, count);
  const Narrower narrow(to.integers->sums);
  uint8_t* output = static_cast<uint8_t*>(to.output) + row * width * stride + channel;
  for (int64_t pixel = 0; pixel < width; pixel += kPairPixels) {
    Ints low[kPairPixels];
    Ints high[kPairPixels];
    TENON_UNROLL
    for (int p = 0; p < kPairPixels; ++p) {
      low[p] = bias.low;
      high[p] = bias.high;
    }
    const Cell* weights = taps;
    for (int64_t tap_row = 0; tap_row < ring.rows; ++tap_row) {
      const Cell* cells = rows[tap_row] + pixel * pixel_step;
#pragma GCC unroll 3
      for (int64_t pair = 0; pair < pairs; ++pair, ++weights, cells += ring.pair_step) {
        TENON_UNROLL
        for (int p = 0; p < kPairPixels; ++p) {
          low[p] = AddPairProductsFrom(low[p], weights->low, cells[p * pixel_step].low);
          high[p] = AddPairProductsFrom(high[p], weights->high, cells[p * pixel_step].high);
        }
      }
    }
    TENON_UNROLL
    for (int p = 0; p < kPairPixels; ++p) {
      if (pixel + p < width) [[likely]] {
        StoreUpTo(output, narrow(Scale({low[p], high[p]}, scales)), count);
        output += stride;
      }
    }
  }
}

inline void RunPairDepthwise(const DepthwiseBlock& block) {
  const SlidingAxis& y = block.shape->y;
  const Ring ring(*block.shape);
  auto* const cells = reinterpret_cast<Cell*>(block.scratch);
  auto** const rows = reinterpret_cast<Cell**>(cells + ring.rows * ring.cells);
  for (int64_t tap = 0; tap < ring.rows; ++tap) {
    rows[tap] = cells + tap * ring.cells;
  }
  const auto convolve = ring.pixel_step != 1 ? ConvolveRing<0>
                        : ring.pairs == 2    ? ConvolveRing<2>
                        : ring.pairs == 3    ? ConvolveRing<3>
                                             : ConvolveRing<0>;
  // Output rows `dilation` apart read the same input rows, `stride` taps further on.
  const int64_t fresh = Least(y.stride, ring.rows);
  const int64_t end_start = Least(block.end_row, block.first_row + y.dilation);
  for (int64_t channel = block.first_channel; channel < block.end_channel; channel += kWide) {
    for (int64_t start = block.first_row; start < end_start; ++start) {
      for (int64_t row = start; row < block.end_row; row += y.dilation) {
        for (int64_t tap = row == start ? 0 : ring.rows - fresh; tap < ring.rows; ++tap) {
          Cell* oldest = rows[0];
          for (int64_t later = 1; later < ring.rows; ++later) {
            rows[later - 1] = Opaque(rows[later]);
          }
          rows[ring.rows - 1] = oldest;
          WidenImageRow(block, ring, row * y.stride - y.padding + tap * y.dilation, channel,
                        oldest);
        }
        convolve(block, ring, rows, row, channel);
      }
    }
  }
}

inline size_t PairDepthwisePackedBytes(const DepthwiseShape& shape) {
  return Blocks(shape.channels, kWide) * shape.y.kernel * Blocks(shape.x.kernel, 2) * sizeof(Cell);
}

inline void PackPairDepthwise(const DepthwiseShape& shape, const WeightMatrix& weights,
                              std::byte* packed) {
  std::memset(packed, 0, PairDepthwisePackedBytes(shape));
  const int64_t pairs = Blocks(shape.x.kernel, 2);
  for (int64_t channel = 0; channel < weights.columns; ++channel) {
    const ByteFormat format = weights.formats[channel];
    const uint8_t* source =
        static_cast<const uint8_t*>(weights.data) + channel * weights.column_stride;
    for (int64_t row = 0; row < shape.y.kernel; ++row) {
      std::byte* cells = packed + (channel / kWide * shape.y.kernel + row) * pairs * sizeof(Cell);
      for (int64_t tap = 0; tap < shape.x.kernel; ++tap, source += weights.depth_stride) {
        Store(cells + tap / 2 * sizeof(Cell) + (channel % kWide * 2 + tap % 2) * sizeof(int16_t),
              static_cast<int16_t>((*source ^ format.flip) - format.offset));
      }
    }
  }
}

inline constexpr DepthwiseKernel kPairDepthwise{kWide, PairDepthwisePackedBytes, PackPairDepthwise,
                                                PairDepthwiseScratchBytes, RunPairDepthwise};

}  // namespace tenon::cpu::TENON_ISA

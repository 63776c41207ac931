// The exact 8-bit depthwise convolution for processors that multiply pairs of int16. It works on
// `kByteLanes` channels at a time. Each input row is widened once, with its padding, into a ring in
// the first-level cache, where a cell holds a pixel paired with the pixel under the next tap: one
// multiplication then serves two taps.
//
// Weights are packed as [channels / kByteLanes][kernel height][pairs of taps] cells.
#pragma once

#include "cpu/kernels/rows/byte_rows.h"

namespace tenon::cpu::TENON_ISA {

using Cell = Halves<Ints>;

/// Output pixels in a tile: eight sums, with room for the weights and the epilogue's constants.
inline constexpr int kPairPixels = 4;

/// How widened rows lie in scratch. Cell j starts at input column j * `spacing`, less the padding.
struct Ring {
  explicit Ring(const DepthwiseShape& shape)
      : pairs(DivideRoundingUp(shape.x.kernel, 2)),
        spacing(shape.x.stride % 2 == 0 ? 2 : 1),
        pixel_step(shape.x.stride / spacing),
        pair_step(2 * shape.x.dilation / spacing),
        cells((DivideRoundingUp(shape.x.output, kPairPixels) * kPairPixels - 1) * pixel_step +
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

/// `kByteLanes` channels of a block, or what is left. `kPairs` is the ring's pairs for a window
/// without dilation along the row, a pixel step of 1 and `kCount` channels; or 0 for any other.
/// Half as many channels use the low half of each cell, and two pixels share a vector of bytes.
template <int kPairs, int kCount = kByteLanes>
class RingConvolver {
 public:
  RingConvolver(const DepthwiseBlock& block, const Ring& ring, int64_t channel)
      : block_(block),
        ring_(ring),
        x_(block.shape->x),
        channel_(channel),
        widen_(block.destination.integers->input),
        narrow_(block.destination.integers->sums),
        bias_(LoadHalves<Ints>(block.destination.bias, channel, Count())),
        scales_(LoadHalves<Floats>(block.destination.factors, channel, Count())) {}

  /// `rows` has a pointer to each row of the ring, in any order.
  [[gnu::flatten]] void Run(Cell** rows) const {
    const SlidingAxis y = block_.shape->y;
    // Output rows `dilation` apart read the same input rows, `stride` taps further on.
    const int64_t kept = ring_.rows - Least(y.stride, ring_.rows);
    const int64_t end_start = Least(block_.end_row, block_.first_row + y.dilation);
    for (int64_t start = block_.first_row; start < end_start; ++start) {
      for (int64_t row = start; row < block_.end_row; row += y.dilation) {
        for (int64_t tap = row == start ? 0 : kept; tap < ring_.rows; ++tap) {
          Cell* oldest = rows[0];
          for (int64_t later = 1; later < ring_.rows; ++later) {
            rows[later - 1] = Opaque(rows[later]);
          }
          rows[ring_.rows - 1] = oldest;
          WidenRow(row * y.stride - y.padding + tap * y.dilation, oldest);
        }
        ConvolveRow(rows, row);
      }
    }
  }

 private:
  static constexpr bool kIsHalf = kCount == kLanes;

  int64_t Count() const { return kPairs != 0 ? kCount : block_.end_channel - channel_; }
  int64_t Dilation() const { return kPairs != 0 ? 1 : x_.dilation; }

  void WidenRow(int64_t row, Cell* cells) const {
    Cell* const end = cells + ring_.cells;
    if (row >= 0 && row < block_.shape->y.input && x_.input > 0) {
      const uint8_t* pixels = static_cast<const uint8_t*>(block_.image) +
                              row % block_.ring_rows * block_.row_stride + channel_;
      cells = WidenPixels(pixels, cells, end);
    }
    for (; cells < end; ++cells) {
      StoreCell(Opaque(cells), Shorts{}, Shorts{});
    }
  }

  /// Fills the cells that start before the row's end, and returns the next.
  Cell* WidenPixels(const uint8_t* pixels, Cell* cells, const Cell* end) const {
    const Widener widen = widen_;
    const int64_t stride = block_.pixel_stride;
    const int64_t spacing = ring_.spacing;
    const int64_t width = x_.input;
    const int64_t dilation = Dilation();
    const int64_t count = Count();
    const auto read = [&](int64_t at) { return widen.ForPairing(LoadUpTo(pixels + at, count)); };
    int64_t column = -x_.padding;
    for (; cells < end && column < 0; ++cells, column += spacing) {
      const int64_t next = column + dilation;
      StoreCell(cells, Shorts{}, next >= 0 && next < width ? read(next * stride) : Shorts{});
    }
    const int64_t stop = Least(width - dilation, column + (end - cells) * spacing);
    int64_t at = column * stride;
    if constexpr (kIsHalf) {
      const auto read_two = [&](int64_t first) {
        return widen.ForPairing(JoinHalves(pixels + first, pixels + first + spacing * stride));
      };
      for (; column + spacing < stop;
           cells += 2, column += 2 * spacing, at += 2 * spacing * stride) {
        const Shorts first = read_two(at);
        const Shorts second = read_two(at + stride);
        Store(&cells[0].low, PairLow(first, second));
        Store(&cells[1].low, PairHigh(first, second));
      }
    } else if (spacing == 1 && dilation == 1 && column < stop) {
      for (Shorts first = read(at); column < stop; ++cells, ++column) {
        const Shorts second = read(at += stride);
        StoreCell(cells, first, second);
        first = second;
      }
    }
    for (; column < stop; ++cells, column += spacing, at += spacing * stride) {
      StoreCell(cells, read(at), read(at + dilation * stride));
    }
    for (; cells < end && column < width; ++cells, column += spacing) {
      StoreCell(cells, read(column * stride), Shorts{});
    }
    return cells;
  }

  void ConvolveRow(Cell* const* rows, int64_t row) const {
    const int64_t pairs = kPairs != 0 ? kPairs : ring_.pairs;
    const int64_t pixel_step = kPairs != 0 ? 1 : ring_.pixel_step;
    const int64_t pair_step = ring_.pair_step;
    const int64_t width = x_.output;
    const int64_t stride = block_.destination.output_stride;
    const Cell* const taps =
        reinterpret_cast<const Cell*>(block_.weights) + channel_ / kByteLanes * ring_.rows * pairs;
    uint8_t* output = static_cast<uint8_t*>(block_.destination.output) +
                      (row - block_.first_row) * width * stride + channel_;
    for (int64_t pixel = 0; pixel < width; pixel += kPairPixels) {
      Ints low[kPairPixels];
      Ints high[kPairPixels];
      TENON_UNROLL
      for (int p = 0; p < kPairPixels; ++p) {
        low[p] = bias_.low;
        high[p] = bias_.high;
      }
      const Cell* weights = taps;
      for (int64_t tap_row = 0; tap_row < ring_.rows; ++tap_row) {
        const Cell* cells = rows[tap_row] + pixel * pixel_step;
#pragma GCC unroll 3
        for (int64_t pair = 0; pair < pairs; ++pair, ++weights, cells += pair_step) {
          TENON_UNROLL
          for (int p = 0; p < kPairPixels; ++p) {
            low[p] = AddPairProductsFrom(low[p], weights->low, cells[p * pixel_step].low);
            if constexpr (!kIsHalf) {
              high[p] = AddPairProductsFrom(high[p], weights->high, cells[p * pixel_step].high);
            }
          }
        }
      }
      output = StoreTile(low, high, width - pixel, output, stride);
    }
  }

  /// Returns the next tile's place.
  uint8_t* StoreTile(const Ints (&low)[kPairPixels], const Ints (&high)[kPairPixels], int64_t left,
                     uint8_t* output, int64_t stride) const {
    const auto store = [&](int p, auto bytes) {
      if (p < left) [[likely]] {
        StoreUpTo(output, bytes, Count());
        output += stride;
      }
    };
    TENON_UNROLL
    for (int p = 0; p < kPairPixels; p += kIsHalf ? 2 : 1) {
      if constexpr (kIsHalf) {
        const Bytes both = narrow_(Scale({low[p], low[p + 1]}, {scales_.low, scales_.low}));
        store(p, HalfOf<0>(both));
        store(p + 1, HalfOf<1>(both));
      } else {
        store(p, narrow_(Scale({low[p], high[p]}, scales_)));
      }
    }
    return output;
  }

  const DepthwiseBlock& block_;
  Ring ring_;
  SlidingAxis x_;
  int64_t channel_;
  Widener widen_;
  Narrower narrow_;
  Cell bias_;
  Halves<Floats> scales_;
};

/// The sums of a row's only pixel, for `kByteLanes` channels.
inline Cell SumLonePixel(const DepthwiseBlock& block, int64_t row, int64_t channel) {
  const SlidingAxis y = block.shape->y;
  const SlidingAxis x = block.shape->x;
  const Widener widen(block.destination.integers->input);
  const int64_t count = block.end_channel - channel;
  const int64_t pairs = DivideRoundingUp(x.kernel, 2);
  const Cell* weights =
      reinterpret_cast<const Cell*>(block.weights) + channel / kByteLanes * y.kernel * pairs;
  Cell sums = LoadHalves<Ints>(block.destination.bias, channel, count);
  for (int64_t tap_row = 0; tap_row < y.kernel; ++tap_row, weights += pairs) {
    const int64_t source = row * y.stride - y.padding + tap_row * y.dilation;
    if (source < 0 || source >= y.input) {
      continue;
    }
    const int64_t first =
        (source < block.ring_rows ? source : source % block.ring_rows) * block.row_stride + channel;
    const auto read = [&](int64_t tap) {
      const int64_t column = tap * x.dilation - x.padding;
      const auto* image = static_cast<const uint8_t*>(block.image);
      return tap < x.kernel && column >= 0 && column < x.input
                 ? widen.ForPairing(LoadUpTo(image + first + column * block.pixel_stride, count))
                 : Shorts{};
    };
    for (int64_t pair = 0; pair < pairs; ++pair) {
      const Shorts even = read(2 * pair);
      const Shorts odd = read(2 * pair + 1);
      sums = {AddPairProductsFrom(sums.low, PairLow(even, odd), weights[pair].low),
              AddPairProductsFrom(sums.high, PairHigh(even, odd), weights[pair].high)};
    }
  }
  return sums;
}

/// The same for a whole vector of channels under a column of taps that meets no padding.
inline Cell SumLoneColumn(const DepthwiseBlock& block, const uint8_t* pixel, int64_t channel) {
  const Widener widen(block.destination.integers->input);
  const int64_t taps = block.shape->y.kernel;
  const int64_t step = block.shape->y.dilation * block.row_stride;
  const Cell* weights = reinterpret_cast<const Cell*>(block.weights) + channel / kByteLanes * taps;
  Cell sums = LoadHalves<Ints>(block.destination.bias, channel, kByteLanes);
  for (int64_t tap = 0; tap < taps; ++tap) {
    // Each pair's second weight is zero.
    const Halves<Ints> inputs = widen.ToInts(Load<Bytes>(pixel + tap * step + channel));
    sums = {AddPairProductsFrom(sums.low, inputs.low, weights[tap].low),
            AddPairProductsFrom(sums.high, inputs.high, weights[tap].high)};
  }
  return sums;
}

/// With one pixel in a row, as in a step of a stream, there is nothing for a ring to share.
[[gnu::flatten]] inline void RunLonePixels(const DepthwiseBlock& block) {
  const Destination& to = block.destination;
  const SlidingAxis& y = block.shape->y;
  const SlidingAxis& x = block.shape->x;
  const Narrower narrow(to.integers->sums);
  for (int64_t row = block.first_row; row < block.end_row; ++row) {
    uint8_t* output = static_cast<uint8_t*>(to.output) + (row - block.first_row) * to.output_stride;
    const int64_t top = row * y.stride - y.padding;
    const bool is_column = x.kernel == 1 && x.padding == 0 && x.input > 0 && top >= 0 &&
                           top + (y.kernel - 1) * y.dilation < Least(y.input, block.ring_rows);
    for (int64_t channel = block.first_channel; channel < block.end_channel;
         channel += kByteLanes) {
      const int64_t count = block.end_channel - channel;
      const auto scales = LoadHalves<Floats>(to.factors, channel, count);
      const Cell sums =
          is_column && count >= kByteLanes
              ? SumLoneColumn(block,
                              static_cast<const uint8_t*>(block.image) + top * block.row_stride,
                              channel)
              : SumLonePixel(block, row, channel);
      StoreUpTo(output + channel, narrow(Scale(sums, scales)), count);
    }
  }
}

inline void RunPairDepthwise(const DepthwiseBlock& block) {
  if (block.shape->x.output == 1) {
    return RunLonePixels(block);
  }
  const Ring ring(*block.shape);
  auto* const cells = reinterpret_cast<Cell*>(block.scratch);
  auto** const rows = reinterpret_cast<Cell**>(cells + ring.rows * ring.cells);
  for (int64_t tap = 0; tap < ring.rows; ++tap) {
    rows[tap] = cells + tap * ring.cells;
  }
  const bool is_plain = ring.pixel_step == 1 && block.shape->x.dilation == 1;
  for (int64_t channel = block.first_channel; channel < block.end_channel; channel += kByteLanes) {
    const int64_t count = block.end_channel - channel;
    const int64_t pairs = is_plain && count >= kByteLanes ? ring.pairs : 0;
    if (is_plain && count == kLanes && ring.pairs == 2) {
      RingConvolver<2, kLanes>(block, ring, channel).Run(rows);
    } else if (is_plain && count == kLanes && ring.pairs == 3) {
      RingConvolver<3, kLanes>(block, ring, channel).Run(rows);
    } else if (pairs == 2) {
      RingConvolver<2>(block, ring, channel).Run(rows);
    } else if (pairs == 3) {
      RingConvolver<3>(block, ring, channel).Run(rows);
    } else {
      RingConvolver<0>(block, ring, channel).Run(rows);
    }
  }
}

inline size_t PairDepthwisePackedBytes(const DepthwiseShape& shape) {
  return DivideRoundingUp(shape.channels, kByteLanes) * shape.y.kernel *
         DivideRoundingUp(shape.x.kernel, 2) * sizeof(Cell);
}

inline void PackPairDepthwise(const DepthwiseShape& shape, const WeightMatrix& weights,
                              std::byte* packed) {
  std::memset(packed, 0, PairDepthwisePackedBytes(shape));
  const int64_t pairs = DivideRoundingUp(shape.x.kernel, 2);
  for (int64_t channel = 0; channel < weights.columns; ++channel) {
    const ByteFormat format = weights.formats[channel];
    const uint8_t* source =
        static_cast<const uint8_t*>(weights.data) + channel * weights.column_stride;
    for (int64_t row = 0; row < shape.y.kernel; ++row) {
      std::byte* cells =
          packed + (channel / kByteLanes * shape.y.kernel + row) * pairs * sizeof(Cell);
      for (int64_t tap = 0; tap < shape.x.kernel; ++tap, source += weights.depth_stride) {
        Store(
            cells + tap / 2 * sizeof(Cell) + (channel % kByteLanes * 2 + tap % 2) * sizeof(int16_t),
            static_cast<int16_t>((*source ^ format.flip) - format.offset));
      }
    }
  }
}

inline constexpr DepthwiseKernel kPairDepthwise{kByteLanes, PairDepthwisePackedBytes,
                                                PackPairDepthwise, PairDepthwiseScratchBytes,
                                                RunPairDepthwise};

}  // namespace tenon::cpu::TENON_ISA

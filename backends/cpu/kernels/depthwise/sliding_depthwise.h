// The depthwise convolution that reads the image in place. A tile is a run of output pixels in one
// row, and goes through the channels a vector at a time; taps in the padding are skipped.
//
// Weights are packed as [channels / kChannels][kernel height][kernel width] factors. `Taps` is the
// arithmetic, and float_depthwise.h shows what it must have.
#pragma once

#include "cpu/kernels/kernel_table.h"
#include "cpu/kernels/tiling.h"

namespace tenon::cpu::TENON_ISA {

/// Enough independent sums to keep two multiply-add units of latency four busy.
inline constexpr int kDepthwisePixels = 8;

/// A row that leaves the first-level cache before it is read again.
inline constexpr int64_t kLongRowBytes = 32 * 1024;

template <class Taps>
struct DepthwiseTile {
  /// The input rows under the window that are not padding.
  const typename Taps::Element* const* rows;
  int64_t row_count;
  int64_t pixel_stride;
  /// The image's column under the tile's first tap, which may be padding.
  int64_t left;
  /// From `left`, the tile's input columns that are not padding.
  int64_t first_column;
  int64_t end_column;
  /// From the first real row's taps, for channel 0.
  const typename Taps::Factor* weights;
  int64_t taps;
  typename Taps::Element* output;
  int64_t output_stride;
  int64_t pixels;
  Taps arithmetic;
  /// Whether to ask for the next tile's lines, which takes pixels without gaps.
  bool fetches_next;
};

/// What a tile has to look out for. Each kind includes the one before.
enum class Edges { None, Pixels, Channels };

/// Tiles for a kernel width and a stride that are known at compile time. `kVectors` of
/// channels take each row in turn.
template <class Taps, int kWidth, int kStride, int kPixels, Edges kEdges, int kVectors = 1>
struct SlidingTile {
  using Element = typename Taps::Element;
  using Factor = typename Taps::Factor;
  using Sums = typename Taps::Sum[kPixels];
  using Tile = DepthwiseTile<Taps>;
  static constexpr int kChannels = Taps::kChannels;
  static constexpr int kColumns = (kPixels - 1) * kStride + kWidth;
  /// Whether the registers hold the sums and a whole row of inputs.
  static constexpr bool kSweepsTaps =
      kEdges == Edges::None && kVectors * sizeof(Sums) + (kColumns + 3) * sizeof(Factor) <=
                                   kVectorRegisters * sizeof(Factor);

  /// One kernel row. Each input is loaded once, for all the outputs that use it.
  [[gnu::always_inline]] static void SlideRow(const Taps& arithmetic,
                                              PixelCursor<const Element> input,
                                              uint32_t real_columns, int64_t lanes,
                                              const Factor* weights, Sums& sums) {
    Factor taps[kWidth];
    LoadVectors(weights, taps);
    TENON_UNROLL
    for (int column = 0; column < kColumns; ++column) {
      const auto* pixel = input.Next();
      if (kEdges != Edges::None && (real_columns >> column & 1U) == 0) [[unlikely]] {
        continue;
      }
      const Factor value = arithmetic.Read(pixel, lanes);
      TENON_UNROLL
      for (int tap = 0; tap < kWidth; ++tap) {
        const int at = (column - tap) / kStride;
        if (column >= tap && (column - tap) % kStride == 0 && at < kPixels) {
          Taps::Add(sums[at], value, taps[tap]);
        }
      }
    }
  }

  /// The same in an order for cores that keep to it: a tap goes over all the sums before the next.
  [[gnu::always_inline]] static void SweepTaps(const Taps& arithmetic,
                                               PixelCursor<const Element> input,
                                               const Factor* weights, Sums& sums) {
    Factor values[kColumns];
    TENON_UNROLL
    for (Factor& value : values) {
      value = arithmetic.Read(input.Next(), kChannels);
    }
    TENON_UNROLL
    for (int tap = 0; tap < kWidth; ++tap) {
      const auto weight = Load<Factor>(weights + tap);
      TENON_UNROLL
      for (int pixel = 0; pixel < kPixels; ++pixel) {
        Taps::Add(sums[pixel], values[pixel * kStride + tap], weight);
      }
    }
  }

  /// A tile takes a line from each of many pixels, which no processor fetches ahead by itself. Each
  /// vector of channels asks for its share of the next tile's.
  [[gnu::always_inline]] static void FetchNext(const Tile& tile, int64_t channel) {
    for (int64_t row = 0; row < tile.row_count; ++row) {
      Fetch<kPixels * kStride>(tile.rows[row], (tile.left + kColumns) * tile.pixel_stride, channel);
    }
    Fetch<kPixels>(tile.output, kPixels * tile.output_stride, channel);
  }

  template <int kCount>
  [[gnu::always_inline]] static void Fetch(const Element* row, int64_t first, int64_t channel) {
    PrefetchLines<DivideRoundingUp(kCount * kVectors * kChannels * sizeof(Element), kCacheLine)>(
        reinterpret_cast<uintptr_t>(row) + (first + channel * kCount) * sizeof(Element));
  }

  [[gnu::noinline]] static void Run(const Tile& shared, int64_t first_channel,
                                    int64_t end_channel) {
    const Tile tile = shared;
    const uint32_t real_columns = (1U << tile.end_column) - (1U << tile.first_column);
    const int64_t lanes = kEdges == Edges::Channels ? end_channel % kChannels : kChannels;
    for (int64_t channel = first_channel; channel < end_channel; channel += kVectors * kChannels) {
      Sums sums[kVectors];
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        tile.arithmetic.Begin(sums[v], channel + v * kChannels, lanes);
      }
      const Factor* weights = tile.weights + static_cast<uint64_t>(channel) / kChannels * tile.taps;
      const int64_t origin = tile.left * tile.pixel_stride + channel;
      for (int64_t row = 0; row < tile.row_count; ++row, weights += kWidth) {
        TENON_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          const PixelCursor input(tile.rows[row], origin + v * kChannels, tile.pixel_stride);
          if constexpr (kSweepsTaps) {
            SweepTaps(tile.arithmetic, input, weights + v * tile.taps, sums[v]);
          } else {
            SlideRow(tile.arithmetic, input, real_columns, lanes, weights + v * tile.taps, sums[v]);
          }
        }
      }
      if (kEdges != Edges::Channels && tile.fetches_next) {
        FetchNext(tile, channel);
      }
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        // Read here, or its constants would take the sums' registers throughout.
        const auto result =
            Opaque(&shared)->arithmetic.Finish(sums[v], channel + v * kChannels, lanes);
        PixelCursor<Element> output(tile.output, channel + v * kChannels, tile.output_stride);
        TENON_UNROLL
        for (int pixel = 0; pixel < kPixels; ++pixel) {
          if (kEdges == Edges::None || pixel < tile.pixels) [[likely]] {
            StoreUpTo(output.Next(), result(sums[v][pixel]), lanes);
          }
        }
      }
    }
  }
};

/// The channels are whole groups of `kVectors`.
template <class Taps, int kWidth, int kStride, int kPixels, int kVectors>
void SlideVectors(const DepthwiseTile<Taps>& tile, int64_t first_channel, int64_t end_channel) {
  using Inside = SlidingTile<Taps, kWidth, kStride, kPixels, Edges::None, kVectors>;
  if (tile.pixels == kPixels && tile.first_column == 0 && tile.end_column == Inside::kColumns) {
    Inside::Run(tile, first_channel, end_channel);
  } else {
    SlidingTile<Taps, kWidth, kStride, kPixels, Edges::Pixels, kVectors>::Run(tile, first_channel,
                                                                              end_channel);
  }
}

template <class Taps, int kWidth, int kStride, int kPixels>
void SlideTile(const DepthwiseTile<Taps>& tile, int64_t first_channel, int64_t end_channel) {
  const int64_t whole_end = Most(first_channel, end_channel / Taps::kChannels * Taps::kChannels);
  SlideVectors<Taps, kWidth, kStride, kPixels, 1>(tile, first_channel, whole_end);
  if (whole_end < end_channel) {
    SlidingTile<Taps, kWidth, kStride, kDepthwisePixels, Edges::Channels>::Run(tile, whole_end,
                                                                               end_channel);
  }
}

/// Any window and any channels, with a load for each tap. `kInside` is for whole tiles and vectors
/// that meet no padding.
template <bool kInside, class Taps>
void GatherTile(const DepthwiseTile<Taps>& shared, const SlidingAxis x, int64_t first_channel,
                int64_t end_channel) {
  constexpr int kChannels = Taps::kChannels;
  const DepthwiseTile<Taps> tile = shared;
  const auto real_count = static_cast<uint64_t>(tile.end_column - tile.first_column);
  for (int64_t channel = first_channel; channel < end_channel; channel += kChannels) {
    const int64_t lanes = kInside ? kChannels : end_channel - channel;
    typename Taps::Sum sums[kDepthwisePixels];
    tile.arithmetic.Begin(sums, channel, lanes);
    const auto* weights = tile.weights + channel / kChannels * tile.taps;
    for (int64_t row = 0; row < tile.row_count; ++row) {
      for (int64_t tap = 0; tap < x.kernel; ++tap, ++weights) {
        const auto weight = Load<typename Taps::Factor>(weights);
        int64_t column = tap * x.dilation - tile.first_column;
        PixelCursor input(tile.rows[row],
                          (tile.left + tap * x.dilation) * tile.pixel_stride + channel,
                          x.stride * tile.pixel_stride);
        TENON_UNROLL
        for (auto& sum : sums) {
          const auto* pixel = input.Next();
          if (kInside || static_cast<uint64_t>(column) < real_count) [[likely]] {
            Taps::Add(sum, tile.arithmetic.Read(pixel, lanes), weight);
          }
          column += x.stride;
        }
      }
    }
    const auto result = Opaque(&shared)->arithmetic.Finish(sums, channel, lanes);
    TENON_UNROLL
    for (int pixel = 0; pixel < kDepthwisePixels; ++pixel) {
      if (pixel < tile.pixels) {
        StoreUpTo(tile.output + pixel * tile.output_stride + channel, result(sums[pixel]), lanes);
      }
    }
  }
}

template <class Taps>
struct Slide {
  int64_t pixels;
  /// Null for a window that has no tile of its own.
  void (*run)(const DepthwiseTile<Taps>&, int64_t, int64_t);
};

/// The first of the tiles, which grow longer, that has at least `pixels`.
template <class Taps, int kWidth, int kStride, int kPixels, int... kLonger>
Slide<Taps> ShortestSlide(int64_t pixels) {
  if constexpr (sizeof...(kLonger) > 0) {
    if (pixels > kPixels) {
      return ShortestSlide<Taps, kWidth, kStride, kLonger...>(pixels);
    }
  }
  return {kPixels, SlideTile<Taps, kWidth, kStride, kPixels>};
}

/// Pixels that lie a large power of two apart share a few sets of the first-level cache. A line
/// would be gone before the next vector of channels came for its second half, so these tiles take
/// both.
template <class Taps>
Slide<Taps> ChooseWholeLines(const DepthwiseBlock& block, const SlidingAxis& x) {
  const int64_t bytes = block.pixel_stride * sizeof(typename Taps::Element);
  const auto is = [&](int width, int stride, int clashing_bytes) {
    return x.dilation == 1 && x.kernel == width && x.stride == stride &&
           bytes % clashing_bytes == 0 && block.end_channel % (2 * Taps::kChannels) == 0 &&
           x.output > 8;
  };
  return is(3, 1, 2048)   ? Slide<Taps>{6, SlideVectors<Taps, 3, 1, 6, 2>}
         : is(3, 2, 1024) ? Slide<Taps>{6, SlideVectors<Taps, 3, 2, 6, 2>}
         : is(5, 1, 1024) ? Slide<Taps>{5, SlideVectors<Taps, 5, 1, 5, 2>}
         : is(5, 2, 512)  ? Slide<Taps>{5, SlideVectors<Taps, 5, 2, 5, 2>}
         : is(7, 1, 1024) ? Slide<Taps>{4, SlideVectors<Taps, 7, 1, 4, 2>}
                          : Slide<Taps>{};
}

/// Tiles are shorter where as many of them still cover the row.
template <class Taps>
Slide<Taps> ChooseSlide(const DepthwiseBlock& block, const SlidingAxis& x) {
  if constexpr (2 * Taps::kChannels * sizeof(typename Taps::Element) == kCacheLine) {
    if (const Slide<Taps> slide = ChooseWholeLines<Taps>(block, x); slide.run != nullptr) {
      return slide;
    }
  }
  constexpr int kMost = kDepthwisePixels;
  const int64_t pixels = DivideRoundingUp(x.output, DivideRoundingUp(x.output, kMost));
  const auto is = [&](int width, int stride) {
    return x.dilation == 1 && x.kernel == width && x.stride == stride;
  };
  return is(3, 1)   ? ShortestSlide<Taps, 3, 1, 3, 6, 7, kMost>(pixels)
         : is(3, 2) ? ShortestSlide<Taps, 3, 2, 3, 6, 7, kMost>(pixels)
         : is(5, 1) ? ShortestSlide<Taps, 5, 1, 7, kMost>(pixels)
         : is(5, 2) ? ShortestSlide<Taps, 5, 2, 7, kMost>(pixels)
         : is(7, 1) ? ShortestSlide<Taps, 7, 1, 7, kMost>(pixels)
                    : Slide<Taps>{kMost, nullptr};
}

/// What the tiles of an output row share.
template <class Taps>
DepthwiseTile<Taps> BeginRow(const DepthwiseBlock& block, const SlidingAxis& y,
                             const SlidingAxis& x, int64_t row) {
  using Element = typename Taps::Element;
  const int64_t top = row * y.stride - y.padding;
  const int64_t first_tap = top < 0 ? Least(y.kernel, DivideRoundingUp(-top, y.dilation)) : 0;
  const int64_t end_tap = Least(y.kernel, DivideRoundingUp(Most(0, y.input - top), y.dilation));
  auto** rows = reinterpret_cast<const Element**>(block.scratch);
  for (int64_t tap = first_tap; tap < end_tap; ++tap) {
    rows[tap - first_tap] = static_cast<const Element*>(block.image) +
                            (top + tap * y.dilation) % block.ring_rows * block.row_stride;
  }
  DepthwiseTile<Taps> tile{};
  tile.rows = rows;
  tile.row_count = Most(0, end_tap - first_tap);
  tile.pixel_stride = block.pixel_stride;
  tile.weights =
      reinterpret_cast<const typename Taps::Factor*>(block.weights) + first_tap * x.kernel;
  tile.taps = y.kernel * x.kernel;
  tile.output_stride = block.destination.output_stride;
  tile.arithmetic = Taps(block.destination);
  tile.fetches_next = block.pixel_stride == block.end_channel - block.first_channel &&
                      block.pixel_stride * sizeof(Element) >= 2 * kCacheLine &&
                      x.input * block.pixel_stride * sizeof(Element) >= kLongRowBytes;
  return tile;
}

/// The tiles of one output row, whose first pixel is `to`'s.
template <class Taps>
[[gnu::always_inline]] inline void SlideAlongRow(const Slide<Taps> slide, const SlidingAxis& x,
                                                 int64_t first, int64_t end,
                                                 DepthwiseTile<Taps>& tile, Destination to) {
  auto* const output = static_cast<typename Taps::Element*>(to.output);
  for (int64_t pixel = 0; pixel < x.output; pixel += slide.pixels) {
    tile.pixels = Least(slide.pixels, x.output - pixel);
    const int64_t span = (tile.pixels - 1) * x.stride + (x.kernel - 1) * x.dilation + 1;
    tile.left = pixel * x.stride - x.padding;
    tile.first_column = Least(span, Most(0, -tile.left));
    tile.end_column = Most(tile.first_column, Least(span, x.input - tile.left));
    to.output = tile.output = output + pixel * to.output_stride;
    if (slide.run != nullptr) {
      slide.run(tile, first, end);
    } else {
      const bool is_inside =
          tile.pixels == kDepthwisePixels && tile.end_column - tile.first_column == span;
      const int64_t middle =
          is_inside ? Most(first, end / Taps::kChannels * Taps::kChannels) : first;
      GatherTile<true>(tile, x, first, middle);
      GatherTile<false>(tile, x, middle, end);
    }
    tile.arithmetic.FinishApart(to, tile.pixels, first, end);
  }
}

/// `block` has the strides of the pixels on axis `x`. `row_stride` is the result's.
template <class Taps>
void SlideRows(const DepthwiseBlock& block, const SlidingAxis x, int64_t row_stride) {
  const SlidingAxis y = block.shape->y;
  const Slide<Taps> slide = ChooseSlide<Taps>(block, x);
  for (int64_t row = block.first_row; row < block.end_row; ++row) {
    DepthwiseTile<Taps> tile = BeginRow<Taps>(block, y, x, row);
    Destination to = block.destination;
    to.output =
        static_cast<typename Taps::Element*>(to.output) + (row - block.first_row) * row_stride;
    SlideAlongRow(slide, x, block.first_channel, block.end_channel, tile, to);
  }
}

/// Pixels that lie a dilation apart are a row of their own, under a window without one.
template <class Taps>
void RunSlidingDepthwise(const DepthwiseBlock& block) {
  using Element = typename Taps::Element;
  const SlidingAxis x = block.shape->x;
  const int64_t phases = x.dilation;
  const int64_t row_stride = x.output * block.destination.output_stride;
  if (phases == 1 || x.stride != 1 || Least(x.input, x.output) < phases * (kDepthwisePixels - 2)) {
    return SlideRows<Taps>(block, x, row_stride);
  }
  DepthwiseBlock part = block;
  part.pixel_stride *= phases;
  part.destination.output_stride *= phases;
  for (int64_t phase = 0; phase < phases; ++phase) {
    const int64_t first = ((phase - x.padding) % phases + phases) % phases;
    part.image = static_cast<const Element*>(block.image) + first * block.pixel_stride;
    part.destination.output =
        static_cast<Element*>(block.destination.output) + phase * block.destination.output_stride;
    SlideRows<Taps>(
        part,
        {DivideRoundingUp(x.input - first, phases), DivideRoundingUp(x.output - phase, phases),
         x.kernel, 1, 1, (first - phase + x.padding) / phases},
        row_stride);
  }
}

template <class Taps>
size_t SlidingPackedBytes(const DepthwiseShape& shape) {
  return DivideRoundingUp(shape.channels, Taps::kChannels) * shape.y.kernel * shape.x.kernel *
         sizeof(typename Taps::Factor);
}

template <class Taps>
void PackSlidingTaps(const DepthwiseShape& shape, const WeightMatrix& matrix, std::byte* packed) {
  constexpr int kChannels = Taps::kChannels;
  const WeightMatrix weights = matrix;
  std::memset(packed, 0, SlidingPackedBytes<Taps>(shape));
  for (int64_t channel = 0; channel < weights.columns; ++channel) {
    const int64_t first = channel / kChannels * kChannels * weights.depth + channel % kChannels;
    for (int64_t tap = 0; tap < weights.depth; ++tap) {
      const auto weight = Taps::WeightAt(
          weights, channel, channel * weights.column_stride + tap * weights.depth_stride);
      Store(packed + (first + tap * kChannels) * sizeof(weight), weight);
    }
  }
}

template <class Taps>
inline constexpr DepthwiseKernel kSlidingDepthwise{
    kByteLanes, SlidingPackedBytes<Taps>, PackSlidingTaps<Taps>,
    [](const DepthwiseShape& shape) -> size_t { return shape.y.kernel * sizeof(void*); },
    RunSlidingDepthwise<Taps>};

}  // namespace tenon::cpu::TENON_ISA

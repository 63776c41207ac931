// The float depthwise convolution. It reads the image in place. A tile is a run of output pixels in
// one row, and goes through the channels a vector at a time; taps in the padding are skipped.
//
// Weights are packed as [channels / kLanes][kernel height][kernel width][kLanes].
#pragma once

#include "cpu/kernels/float_rows.h"
#include "cpu/kernels/tile_activation.h"
#include "cpu/kernels/tiling.h"

namespace tenon::cpu::TENON_ISA {

/// Enough independent sums to keep two multiply-add units of latency four busy.
inline constexpr int kDepthwisePixels = 8;

/// Floats in a row that leaves the first-level cache before it is read again.
inline constexpr int64_t kLongRow = 8 * 1024;

struct DepthwiseTile {
  /// The input rows under the window that are not padding.
  const float* const* rows;
  int64_t row_count;
  int64_t pixel_stride;
  /// The image's column under the tile's first tap, which may be padding.
  int64_t left;
  /// From `left`, the tile's input columns that are not padding.
  int64_t first_column;
  int64_t end_column;
  /// From the first real row's taps, for channel 0.
  const float* weights;
  int64_t taps;
  const float* bias;
  float* output;
  int64_t output_stride;
  int64_t pixels;
  TileActivation activation;
  /// Whether to ask for the next tile's lines, which takes pixels without gaps.
  bool fetches_next;
};

/// What a tile has to look out for. Each kind includes the one before.
enum class Edges { None, Pixels, Channels };

/// Tiles for a kernel width and a stride that are known at compile time.
template <int kWidth, int kStride, int kPixels, Edges kEdges>
struct SlidingTile {
  using Sums = Floats[kPixels][1];
  static constexpr int kColumns = (kPixels - 1) * kStride + kWidth;

  /// One kernel row. Each input is loaded once, for all the outputs that use it.
  [[gnu::always_inline]] static void SlideRow(PixelCursor<const float> input, uint32_t real_columns,
                                              int64_t lanes, const float* weights, Sums& sums) {
    Floats taps[kWidth];
    TENON_UNROLL
    for (int tap = 0; tap < kWidth; ++tap) {
      taps[tap] = Load(weights + tap * kLanes);
    }
    TENON_UNROLL
    for (int column = 0; column < kColumns; ++column) {
      const float* pixel = input.Next();
      if (kEdges != Edges::None && (real_columns >> column & 1U) == 0) [[unlikely]] {
        continue;
      }
      const Floats value = LoadUpTo(pixel, lanes);
      TENON_UNROLL
      for (int tap = 0; tap < kWidth; ++tap) {
        const int at = (column - tap) / kStride;
        if (column >= tap && (column - tap) % kStride == 0 && at < kPixels) {
          AddProduct(sums[at][0], value, taps[tap]);
        }
      }
    }
  }

  /// A tile takes a line from each of many pixels, which no processor fetches ahead by itself. Each
  /// vector of channels asks for its share of the next tile's.
  [[gnu::always_inline]] static void FetchNext(const DepthwiseTile& tile, int64_t channel) {
    for (int64_t row = 0; row < tile.row_count; ++row) {
      Fetch<kPixels * kStride>(tile.rows[row], (tile.left + kColumns) * tile.pixel_stride, channel);
    }
    Fetch<kPixels>(tile.output, kPixels * tile.output_stride, channel);
  }

  template <int kCount>
  [[gnu::always_inline]] static void Fetch(const float* row, int64_t first, int64_t channel) {
    constexpr int kLines = Blocks(kCount * sizeof(Floats), kCacheLine);
    const uintptr_t address =
        reinterpret_cast<uintptr_t>(row) + (first + channel * kCount) * sizeof(float);
    TENON_UNROLL
    for (int line = 0; line < kLines; ++line) {
      Prefetch(address + line * kCacheLine);
    }
  }

  [[gnu::noinline]] static void Run(const DepthwiseTile& shared, int64_t first_channel,
                                    int64_t end_channel) {
    const DepthwiseTile tile = shared;
    const uint32_t real_columns = (1U << tile.end_column) - (1U << tile.first_column);
    const int64_t lanes = kEdges == Edges::Channels ? end_channel % kLanes : kLanes;
    for (int64_t channel = first_channel; channel < end_channel; channel += kLanes) {
      Sums sums;
      const Floats bias = tile.bias == nullptr ? Floats{} : LoadUpTo(tile.bias + channel, lanes);
      TENON_UNROLL
      for (auto& sum : sums) {
        sum[0] = bias;
      }
      const float* weights = tile.weights + channel * tile.taps;
      const int64_t origin = tile.left * tile.pixel_stride + channel;
      for (int64_t row = 0; row < tile.row_count; ++row, weights += kWidth * kLanes) {
        SlideRow(PixelCursor(tile.rows[row], origin, tile.pixel_stride), real_columns, lanes,
                 weights, sums);
      }
      if (kEdges != Edges::Channels && tile.fetches_next) {
        FetchNext(tile, channel);
      }
      // Read here, or its constants would take the sums' registers throughout.
      Opaque(&shared)->activation.Apply(sums, channel, lanes);
      PixelCursor<float> output(tile.output, channel, tile.output_stride);
      TENON_UNROLL
      for (int pixel = 0; pixel < kPixels; ++pixel) {
        if (kEdges == Edges::None || pixel < tile.pixels) [[likely]] {
          StoreUpTo(output.Next(), sums[pixel][0], lanes);
        }
      }
    }
  }
};

template <int kWidth, int kStride, int kPixels>
void SlideTile(const DepthwiseTile& tile, int64_t first_channel, int64_t end_channel) {
  using Inside = SlidingTile<kWidth, kStride, kPixels, Edges::None>;
  const int64_t whole_end = Most(first_channel, end_channel / kLanes * kLanes);
  if (tile.pixels == kPixels && tile.first_column == 0 && tile.end_column == Inside::kColumns) {
    Inside::Run(tile, first_channel, whole_end);
  } else {
    SlidingTile<kWidth, kStride, kPixels, Edges::Pixels>::Run(tile, first_channel, whole_end);
  }
  if (whole_end < end_channel) {
    SlidingTile<kWidth, kStride, kDepthwisePixels, Edges::Channels>::Run(tile, whole_end,
                                                                         end_channel);
  }
}

/// Any window and any channels, with a load for each tap. `kInside` is for whole tiles and vectors
/// that meet no padding.
template <bool kInside>
void GatherTile(const DepthwiseTile& shared, const SlidingAxis x, int64_t first_channel,
                int64_t end_channel) {
  const DepthwiseTile tile = shared;
  const auto real_count = static_cast<uint64_t>(tile.end_column - tile.first_column);
  for (int64_t channel = first_channel; channel < end_channel; channel += kLanes) {
    const int64_t lanes = kInside ? kLanes : end_channel - channel;
    Floats sums[kDepthwisePixels][1];
    const Floats bias = tile.bias == nullptr ? Floats{} : LoadUpTo(tile.bias + channel, lanes);
    TENON_UNROLL
    for (auto& sum : sums) {
      sum[0] = bias;
    }
    const float* weights = tile.weights + channel * tile.taps;
    for (int64_t row = 0; row < tile.row_count; ++row) {
      for (int64_t tap = 0; tap < x.kernel; ++tap, weights += kLanes) {
        const Floats weight = Load(weights);
        int64_t column = tap * x.dilation - tile.first_column;
        PixelCursor input(tile.rows[row],
                          (tile.left + tap * x.dilation) * tile.pixel_stride + channel,
                          x.stride * tile.pixel_stride);
        TENON_UNROLL
        for (auto& sum : sums) {
          const float* pixel = input.Next();
          if (kInside || static_cast<uint64_t>(column) < real_count) [[likely]] {
            AddProduct(sum[0], LoadUpTo(pixel, lanes), weight);
          }
          column += x.stride;
        }
      }
    }
    Opaque(&shared)->activation.Apply(sums, channel, lanes);
    TENON_UNROLL
    for (int pixel = 0; pixel < kDepthwisePixels; ++pixel) {
      if (pixel < tile.pixels) {
        StoreUpTo(tile.output + pixel * tile.output_stride + channel, sums[pixel][0], lanes);
      }
    }
  }
}

struct Slide {
  int64_t pixels;
  /// Null for a window that has no tile of its own.
  void (*run)(const DepthwiseTile&, int64_t, int64_t);
};

/// The first of the tiles, which grow longer, that has at least `pixels`.
template <int kWidth, int kStride, int kPixels, int... kLonger>
Slide ShortestSlide(int64_t pixels) {
  if constexpr (sizeof...(kLonger) > 0) {
    if (pixels > kPixels) {
      return ShortestSlide<kWidth, kStride, kLonger...>(pixels);
    }
  }
  return {kPixels, SlideTile<kWidth, kStride, kPixels>};
}

/// Tiles are shorter where as many of them still cover the row.
inline Slide ChooseSlide(const SlidingAxis& x) {
  constexpr int kMost = kDepthwisePixels;
  const int64_t pixels = Blocks(x.output, Blocks(x.output, kMost));
  const auto is = [&](int width, int stride) {
    return x.dilation == 1 && x.kernel == width && x.stride == stride;
  };
  return is(3, 1)   ? ShortestSlide<3, 1, 3, 6, 7, kMost>(pixels)
         : is(3, 2) ? ShortestSlide<3, 2, 3, 6, 7, kMost>(pixels)
         : is(5, 1) ? ShortestSlide<5, 1, 7, kMost>(pixels)
         : is(5, 2) ? ShortestSlide<5, 2, 7, kMost>(pixels)
         : is(7, 1) ? ShortestSlide<7, 1, 7, kMost>(pixels)
                    : Slide{kMost, nullptr};
}

/// A block's output rows, one after another.
class FloatDepthwise {
 public:
  explicit FloatDepthwise(const DepthwiseBlock& block)
      : block_(block), y_(block.shape->y), x_(block.shape->x), tiles_(ChooseSlide(x_)) {}

  void RunRow(int64_t row) const {
    DepthwiseTile tile = BeginRow(row);
    Destination to = block_.destination;
    float* output =
        static_cast<float*>(to.output) + (row - block_.first_row) * x_.output * to.output_stride;
    for (int64_t pixel = 0; pixel < x_.output; pixel += tiles_.pixels) {
      tile.pixels = Least(tiles_.pixels, x_.output - pixel);
      const int64_t span = (tile.pixels - 1) * x_.stride + (x_.kernel - 1) * x_.dilation + 1;
      tile.left = pixel * x_.stride - x_.padding;
      tile.first_column = Least(span, Most(0, -tile.left));
      tile.end_column = Most(tile.first_column, Least(span, x_.input - tile.left));
      to.output = tile.output = output + pixel * to.output_stride;
      if (tiles_.run != nullptr) {
        tiles_.run(tile, block_.first_channel, block_.end_channel);
      } else {
        const bool is_inside =
            tile.pixels == kDepthwisePixels && tile.end_column - tile.first_column == span;
        const int64_t middle =
            is_inside ? Most(block_.first_channel, block_.end_channel / kLanes * kLanes)
                      : block_.first_channel;
        GatherTile<true>(tile, x_, block_.first_channel, middle);
        GatherTile<false>(tile, x_, middle, block_.end_channel);
      }
      if (!tile.activation.IsComplete()) {
        FinishFloats(tile.output + block_.first_channel, to.output_stride, tile.pixels,
                     block_.first_channel, block_.end_channel - block_.first_channel, to);
      }
    }
  }

 private:
  DepthwiseTile BeginRow(int64_t row) const {
    const int64_t top = row * y_.stride - y_.padding;
    const int64_t first_tap = top < 0 ? Least(y_.kernel, Blocks(-top, y_.dilation)) : 0;
    const int64_t end_tap = Least(y_.kernel, Blocks(Most(0, y_.input - top), y_.dilation));
    auto** rows = reinterpret_cast<const float**>(block_.scratch);
    for (int64_t tap = first_tap; tap < end_tap; ++tap) {
      rows[tap - first_tap] = static_cast<const float*>(block_.image) +
                              (top + tap * y_.dilation) % block_.ring_rows * block_.row_stride;
    }
    DepthwiseTile tile{};
    tile.rows = rows;
    tile.row_count = Most(0, end_tap - first_tap);
    tile.pixel_stride = block_.pixel_stride;
    tile.weights = reinterpret_cast<const float*>(block_.weights) + first_tap * x_.kernel * kLanes;
    tile.taps = y_.kernel * x_.kernel;
    tile.bias = static_cast<const float*>(block_.destination.bias);
    tile.output_stride = block_.destination.output_stride;
    tile.activation = TileActivation(block_.destination);
    tile.fetches_next = block_.pixel_stride == block_.end_channel - block_.first_channel &&
                        block_.pixel_stride >= 2 * kWide &&
                        x_.input * block_.pixel_stride >= kLongRow;
    return tile;
  }

  const DepthwiseBlock& block_;
  SlidingAxis y_;
  SlidingAxis x_;
  Slide tiles_;
};

inline void RunFloatDepthwise(const DepthwiseBlock& block) {
  const FloatDepthwise depthwise(block);
  for (int64_t row = block.first_row; row < block.end_row; ++row) {
    depthwise.RunRow(row);
  }
}

inline size_t FloatDepthwisePackedBytes(const DepthwiseShape& shape) {
  return Blocks(shape.channels, kLanes) * shape.y.kernel * shape.x.kernel * sizeof(Floats);
}

inline void PackFloatDepthwise(const DepthwiseShape& shape, const WeightMatrix& weights,
                               std::byte* packed) {
  std::memset(packed, 0, FloatDepthwisePackedBytes(shape));
  for (int64_t channel = 0; channel < weights.columns; ++channel) {
    const float* source = static_cast<const float*>(weights.data) + channel * weights.column_stride;
    float* target = reinterpret_cast<float*>(packed) + channel / kLanes * kLanes * weights.depth;
    for (int64_t tap = 0; tap < weights.depth; ++tap) {
      target[tap * kLanes + channel % kLanes] = source[tap * weights.depth_stride];
    }
  }
}

inline size_t FloatDepthwiseScratchBytes(const DepthwiseShape& shape) {
  return shape.y.kernel * sizeof(float*);
}

inline constexpr DepthwiseKernel kFloatDepthwise{kWide, FloatDepthwisePackedBytes,
                                                 PackFloatDepthwise, FloatDepthwiseScratchBytes,
                                                 RunFloatDepthwise};

}  // namespace tenon::cpu::TENON_ISA

// The float depthwise convolution. It reads the image in place. A tile is a run of output pixels in
// one row, and goes through the channels a vector at a time; taps in the padding are skipped.
//
// Weights are packed as [channels / kLanes][kernel height][kernel width][kLanes].
#pragma once

#include "cpu/kernels/float_rows.h"
#include "cpu/kernels/tiling.h"

namespace tenon::cpu::TENON_ISA {

/// Enough independent sums to keep two multiply-add units of latency four busy.
inline constexpr int kDepthwisePixels = 8;

struct DepthwiseTile {
  const float* image;
  /// From `image` to the tile's first input column, which may be padding, in its first real row.
  int64_t origin;
  int64_t rows;
  int64_t row_step;
  int64_t pixel_stride;
  /// The tile's input columns that are not padding.
  int64_t first_column;
  int64_t end_column;
  /// From the first real row's taps, for channel 0.
  const float* weights;
  int64_t taps;
  const float* bias;
  float* output;
  int64_t output_stride;
  int64_t pixels;
  float lowest;
  float highest;
};

using DepthwiseSums = Floats[kDepthwisePixels];

/// One kernel row. Each input is loaded once, for all the outputs that use it.
template <int kWidth, int kStride, bool kAtEdge>
[[gnu::always_inline]] inline void SlideRow(const float* input, int64_t pixel_stride,
                                            uint32_t real_columns, const float* weights,
                                            DepthwiseSums& sums) {
  Floats taps[kWidth];
  TENON_UNROLL
  for (int tap = 0; tap < kWidth; ++tap) {
    taps[tap] = Load(weights + tap * kLanes);
  }
  TENON_UNROLL
  for (int column = 0; column < (kDepthwisePixels - 1) * kStride + kWidth; ++column) {
    if (kAtEdge && (real_columns >> column & 1U) == 0) [[unlikely]] {
      continue;
    }
    const Floats value = Load(input);
    input = Opaque(input + pixel_stride);
    TENON_UNROLL
    for (int tap = 0; tap < kWidth; ++tap) {
      const int pixel = (column - tap) / kStride;
      if (column >= tap && (column - tap) % kStride == 0 && pixel < kDepthwisePixels) {
        sums[pixel] = MultiplyAdd(value, taps[tap], sums[pixel]);
      }
    }
  }
}

/// Whole vectors of channels, for a kernel width and stride known at compile time.
template <int kWidth, int kStride, bool kAtEdge>
void SlideChannels(const DepthwiseTile& shared, int64_t first_channel, int64_t end_channel) {
  const DepthwiseTile tile = shared;
  const uint32_t real_columns = (1U << tile.end_column) - (1U << tile.first_column);
  const float* first_input = tile.image + (tile.origin + tile.first_column * tile.pixel_stride);
  for (int64_t channel = first_channel; channel < end_channel; channel += kLanes) {
    DepthwiseSums sums;
    const Floats bias = tile.bias == nullptr ? Floats{} : Load(tile.bias + channel);
    TENON_UNROLL
    for (Floats& sum : sums) {
      sum = bias;
    }
    const float* weights = tile.weights + channel * tile.taps;
    const float* input = first_input + channel;
    for (int64_t row = tile.rows; row > 0; --row, input += tile.row_step) {
      SlideRow<kWidth, kStride, kAtEdge>(input, tile.pixel_stride, real_columns, weights, sums);
      weights += kWidth * kLanes;
    }
    float* output = tile.output + channel;
    TENON_UNROLL
    for (int pixel = 0; pixel < kDepthwisePixels; ++pixel) {
      if (!kAtEdge || pixel < tile.pixels) [[likely]] {
        Store(output, Clamp(sums[pixel], Splat(tile.lowest), Splat(tile.highest)));
        output = Opaque(output + tile.output_stride);
      }
    }
  }
}

template <int kWidth, int kStride>
void SlideTile(const DepthwiseTile& tile, int64_t first_channel, int64_t end_channel) {
  const bool inside = tile.pixels == kDepthwisePixels && tile.first_column == 0 &&
                      tile.end_column == (kDepthwisePixels - 1) * kStride + kWidth;
  (inside ? SlideChannels<kWidth, kStride, false>
          : SlideChannels<kWidth, kStride, true>)(tile, first_channel, end_channel);
}

/// Any window and any channels, with a load for each tap.
inline void GatherTile(const DepthwiseTile& shared, const SlidingAxis x, int64_t first_channel,
                       int64_t end_channel) {
  const DepthwiseTile tile = shared;
  const auto real_count = static_cast<uint64_t>(tile.end_column - tile.first_column);
  for (int64_t channel = first_channel; channel < end_channel; channel += kLanes) {
    const int64_t left = end_channel - channel;
    DepthwiseSums sums;
    const Floats bias = tile.bias == nullptr ? Floats{} : LoadUpTo(tile.bias + channel, left);
    TENON_UNROLL
    for (Floats& sum : sums) {
      sum = bias;
    }
    const float* weights = tile.weights + channel * tile.taps;
    for (int64_t row = 0; row < tile.rows; ++row) {
      for (int64_t tap = 0; tap < x.kernel; ++tap, weights += kLanes) {
        const Floats weight = Load(weights);
        int64_t column = tap * x.dilation - tile.first_column;
        int64_t at =
            tile.origin + row * tile.row_step + tap * x.dilation * tile.pixel_stride + channel;
        TENON_UNROLL
        for (Floats& sum : sums) {
          if (static_cast<uint64_t>(column) < real_count) [[likely]] {
            sum = MultiplyAdd(LoadUpTo(tile.image + at, left), weight, sum);
          }
          column += x.stride;
          at += x.stride * tile.pixel_stride;
        }
      }
    }
    TENON_UNROLL
    for (int pixel = 0; pixel < kDepthwisePixels; ++pixel) {
      if (pixel < tile.pixels) {
        StoreUpTo(tile.output + pixel * tile.output_stride + channel,
                  Clamp(sums[pixel], Splat(tile.lowest), Splat(tile.highest)), left);
      }
    }
  }
}

using SlideFunction = void (*)(const DepthwiseTile&, int64_t, int64_t);

/// Null for a window that has no tile of its own.
inline SlideFunction FindSlide(const SlidingAxis& x) {
  if (x.dilation != 1 || x.stride > 2) {
    return nullptr;
  }
  switch (x.kernel) {
    case 3:
      return x.stride == 1 ? SlideTile<3, 1> : SlideTile<3, 2>;
    case 5:
      return x.stride == 1 ? SlideTile<5, 1> : SlideTile<5, 2>;
    case 7:
      return x.stride == 1 ? SlideTile<7, 1> : nullptr;
    default:
      return nullptr;
  }
}

inline void RunFloatDepthwiseRow(const DepthwiseBlock& block, int64_t row) {
  const SlidingAxis& y = block.shape->y;
  const SlidingAxis& x = block.shape->x;
  const int64_t top = row * y.stride - y.padding;
  const int64_t first_tap = top < 0 ? Least(y.kernel, Blocks(-top, y.dilation)) : 0;
  const int64_t end_tap = Least(y.kernel, Blocks(Most(0, y.input - top), y.dilation));
  const SlideFunction slide = FindSlide(x);
  const int64_t whole_end =
      slide == nullptr ? block.first_channel : block.end_channel / kLanes * kLanes;
  Destination to = block.destination;
  const bool only_clamp = IsOnlyClamp(*to.floats);

  DepthwiseTile tile{};
  tile.image = static_cast<const float*>(block.image);
  tile.rows = Most(0, end_tap - first_tap);
  tile.row_step = y.dilation * block.row_stride;
  tile.pixel_stride = block.pixel_stride;
  tile.weights = reinterpret_cast<const float*>(block.weights) + first_tap * x.kernel * kLanes;
  tile.taps = y.kernel * x.kernel;
  tile.bias = static_cast<const float*>(to.bias);
  tile.output_stride = to.output_stride;
  tile.lowest = only_clamp ? to.floats->last.clamp.lowest : -kInfinity;
  tile.highest = only_clamp ? to.floats->last.clamp.highest : kInfinity;
  for (int64_t pixel = 0; pixel < x.output; pixel += kDepthwisePixels) {
    const int64_t left = pixel * x.stride - x.padding;
    tile.pixels = Least(kDepthwisePixels, x.output - pixel);
    const int64_t span = (tile.pixels - 1) * x.stride + (x.kernel - 1) * x.dilation + 1;
    tile.origin = (top + first_tap * y.dilation) * block.row_stride + left * block.pixel_stride;
    tile.first_column = Least(span, Most(0, -left));
    tile.end_column = Most(tile.first_column, Least(span, x.input - left));
    tile.output =
        static_cast<float*>(block.destination.output) + (row * x.output + pixel) * to.output_stride;
    if (whole_end > block.first_channel) {
      slide(tile, block.first_channel, whole_end);
    }
    if (whole_end < block.end_channel) {
      GatherTile(tile, x, whole_end, block.end_channel);
    }
    if (!only_clamp) {
      to.output = tile.output;
      FinishFloats(tile.output + block.first_channel, to.output_stride, tile.pixels,
                   block.first_channel, block.end_channel - block.first_channel, to);
    }
  }
}

inline void RunFloatDepthwise(const DepthwiseBlock& block) {
  for (int64_t row = block.first_row; row < block.end_row; ++row) {
    RunFloatDepthwiseRow(block, row);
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

inline size_t NoScratch(const DepthwiseShape& /*shape*/) {
  return 0;
}

inline constexpr DepthwiseKernel kFloatDepthwise{kWide, FloatDepthwisePackedBytes,
                                                 PackFloatDepthwise, NoScratch, RunFloatDepthwise};

}  // namespace tenon::cpu::TENON_ISA

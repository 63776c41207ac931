// Winograd's F(2, 3) on 8-bit values, exactly. Points of pixels and of weights fit in 16 bits. The
// weights are doubled along each axis, so every sum comes out four times the convolution's own.
#pragma once

#include "cpu/kernels/movement/transpose.h"
#include "cpu/kernels/products/pair_gemm.h"
#include "cpu/kernels/products/winograd_rules.h"

namespace tenon::cpu::TENON_ISA {

/// One panel of int16 weights, packed as [pairs][kPanelWidth][2], under rows that are int16 already
/// and have room for whole quads.
struct ShortGemm {
  static size_t PackedBytes(int64_t /*columns*/, int64_t depth) {
    return DivideRoundingUp(depth, 4) * 2 * kPanelWidth * sizeof(int32_t);
  }

  /// A column of odd depth is followed by a zero.
  static void Pack(const WeightMatrix& weights, std::byte* packed) {
    std::memset(packed, 0, PackedBytes(weights.columns, weights.depth));
    TransposeWords({weights.columns,
                    DivideRoundingUp(weights.depth, 2),
                    {weights.data, weights.column_stride / 2, false},
                    {},
                    packed,
                    kPanelWidth});
  }

  static size_t ScratchBytes(int64_t /*rows*/, int64_t /*depth*/) { return 0; }

  static void Run(const GemmBlock& block) {
    const int32_t zeros[kPanelWidth] = {};
    const auto* inputs = static_cast<const int32_t*>(block.pointers[0]);
    const RowTiles tiles(block.rows);
    PairPass pass{
        .inputs = inputs,
        .input_stride =
            static_cast<const int32_t*>(block.pointers[Least(1, block.rows - 1)]) - inputs,
        .weights = reinterpret_cast<const int32_t*>(block.weights),
        .initial = zeros,
        .initial_stride = 0,
        .target = SumTarget(static_cast<int32_t*>(block.destination.output)),
        .prefetch_step = DivideRoundingUp(2 * kPanelWidth * sizeof(int32_t), tiles.count)};
    for (int64_t left = DivideRoundingUp(block.segment_depth, 4); left > 0; left -= pass.quads) {
      pass.quads = Least(left, kPieceQuads);
      const int32_t* next = pass.weights + 2 * pass.quads * kPanelWidth;
      pass.prefetch = reinterpret_cast<uintptr_t>(next);
      RunTiles<PairTiles>(tiles, kPanelWidth, pass);
      pass.inputs += 2 * pass.quads;
      pass.weights = next;
      pass.initial = pass.target.sums;
      pass.initial_stride = kPanelWidth;
    }
  }

  static constexpr GemmKernel kKernel{kTileRows, kPanelWidth, PackedBytes, Pack, ScratchBytes, Run};
};

struct PairWinograd {
  static bool FromWeights(const void* const* taps, const ByteFormat* format,
                          const WinogradPoints& points, float* /*norms*/) {
    const Widener widen(*format);
    const int64_t channels = points.channels;
    for (int64_t channel = 0; channel < channels; channel += kPanelWidth) {
      const auto load = [&](int row, int column) {
        const auto* tap = static_cast<const uint8_t*>(taps[row * 3 + column]);
        return widen.ToShorts(LoadUpTo(tap + channel, channels - channel));
      };
      TransformSquare<Shorts, 3, 4, TwoByThree::DoubledWeights>(
          load, PointStorer<int16_t>(points, 0, channel));
    }
    for (int point = 0; point < 16 && channels % 2 != 0; ++point) {
      static_cast<int16_t*>(points.data)[point * points.point_stride + channels] = 0;
    }
    return true;
  }

  [[gnu::flatten]] static void FromPixels(const WinogradPixels& all, const WinogradPoints& shared) {
    const WinogradPoints points = shared;
    const Widener widen(*all.format);
    for (int64_t tile = 0; tile < all.count; ++tile) {
      int64_t edge[16];
      const TilePixels<uint8_t> pixels(all, all.tiles[tile], edge);
      const auto transform = [&](int64_t channel, int64_t count) {
        const auto load = [&](int row, int column) {
          return widen.ToShorts(LoadUpTo(pixels.At(row * 4 + column, channel), count));
        };
        TransformSquare<Shorts, 4, 4, TwoByThree::Pixels>(
            load, PointStorer<int16_t>(points, tile, channel));
      };
      int64_t channel = 0;
      for (; channel + kPanelWidth <= points.channels; channel += kPanelWidth) {
        transform(channel, kPanelWidth);
      }
      if (channel < points.channels) {
        transform(channel, points.channels - channel);
      }
    }
  }

  [[gnu::flatten]] static void ToResults(const WinogradPoints& points,
                                         const WinogradResults& results) {
    const Destination to = *results.destination;
    const auto bias = LoadHalves<Ints>(to.bias, results.first_channel, points.channels);
    const auto scales = LoadHalves<Floats>(to.factors, results.first_channel, points.channels);
    const Narrower narrow(to.integers->sums);
    for (int64_t tile = 0; tile < results.count; ++tile) {
      Halves<Ints> sums[4];
      TransformSquare<Wrapping, 4, 2, TwoByThree::Results>(
          PointLoader<Wrapping, 4>(points, tile, 0), [&](int row, int column, Wrapping sum) {
            sums[row * 2 + column].low = (reinterpret_cast<Ints>(sum) >> 2) + bias.low;
          });
      TransformSquare<Wrapping, 4, 2, TwoByThree::Results>(
          PointLoader<Wrapping, 4>(points, tile, kLanes), [&](int row, int column, Wrapping sum) {
            sums[row * 2 + column].high = (reinterpret_cast<Ints>(sum) >> 2) + bias.high;
          });
      const WinogradTarget target = results.tiles[tile];
      for (int result = 0; result < 4; ++result) {
        if ((target.results >> result & 1) == 0) {
          continue;
        }
        const int64_t pixel = target.first_row + results.offsets[result];
        const Halves<Floats> steps = Scale(sums[result], scales);
        uint8_t* output =
            static_cast<uint8_t*>(to.output) + pixel * to.output_stride + results.first_channel;
        if (to.residual == nullptr) {
          StoreUpTo(output, narrow(steps), points.channels);
        } else {
          const uint8_t* residual = static_cast<const uint8_t*>(to.residual) +
                                    pixel * to.residual_stride + results.first_channel;
          StoreUpTo(output, ResidualAdder(*to.integers)(steps, LoadUpTo(residual, points.channels)),
                    points.channels);
        }
      }
    }
  }

  static constexpr WinogradKernel kKernel{
      2,           3,           2,          sizeof(int16_t), &ShortGemm::kKernel,
      kPanelWidth, FromWeights, FromPixels, ToResults};
};

}  // namespace tenon::cpu::TENON_ISA

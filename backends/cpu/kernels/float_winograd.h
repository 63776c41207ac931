// Winograd's convolution on floats: the changes to and from points, a vector of channels at a time.
#pragma once

#include "cpu/kernels/float_gemm.h"
#include "cpu/kernels/winograd_outliers.h"
#include "cpu/kernels/winograd_rules.h"

namespace tenon::cpu::TENON_ISA {

template <class Rule>
struct FloatWinograd {
  static constexpr int kSide = Rule::kSide;
  static constexpr int kSpan = kSide + 2;

  static bool FromWeights(const void* weights, const ByteFormat* /*format*/,
                          const WinogradPoints& points) {
    // No sum overflows with weights below this, and pixels whose squares are finite.
    constexpr float kLargest = 0x1p32F;
    const int64_t channels = points.channels;
    Floats sizes[3] = {};
    for (int64_t channel = 0; channel < channels; channel += kLanes) {
      const auto load = [&](int row, int column) {
        const Floats tap =
            LoadUpTo(static_cast<const float*>(weights) + (row * 3 + column) * channels + channel,
                     channels - channel);
        sizes[row] += Abs(tap);
        return tap;
      };
      TransformSquare<Floats, 3, kSpan, Rule::Weights>(load, PointStorer<float>(points, channel));
    }
    return All(sizes[0] + sizes[1] + sizes[2] < kLargest);
  }

  [[gnu::flatten]] static void ToTaps(const std::byte* points, size_t point_bytes, int64_t depth,
                                      std::byte* taps) {
    // What rounding leaves of a tap that was zero, as a share of the largest. It must be zero
    // again, or a huge pixel would show through it.
    constexpr float kResidue = 0x1p-20F;
    const size_t tap_bytes = FloatPackedBytes(kWide, depth);
    for (size_t at = 0; at < tap_bytes; at += sizeof(Floats)) {
      Floats window[9];
      Floats largest{};
      TransformSquare<Floats, kSpan, 3, Rule::Taps>(
          [&](int row, int column) {
            return Load(points + (row * kSpan + column) * point_bytes + at);
          },
          [&](int row, int column, Floats tap) {
            window[row * 3 + column] = tap;
            largest = Max(largest, Abs(tap));
          });
      TENON_UNROLL
      for (int tap = 0; tap < 9; ++tap) {
        Store(taps + tap * tap_bytes + at,
              Abs(window[tap]) < largest * kResidue ? Floats{} : window[tap]);
      }
    }
  }

  [[gnu::flatten]] static bool FromPixels(const WinogradPixels& tile, const ByteFormat* /*format*/,
                                          const WinogradPoints& shared) {
    const void* const* pixels = tile.pixels;
    const WinogradPoints points = shared;
    TileEnergy<kSide> energy;
    int64_t channel = 0;
    for (; channel + kLanes <= points.channels; channel += kLanes) {
      TransformSquare<Floats, kSpan, kSpan, Rule::Pixels>(
          [&](int row, int column) {
            const auto* pixel = static_cast<const float*>(pixels[row * kSpan + column]);
            return energy.Add(row, column, Load(pixel + channel));
          },
          PointStorer<float>(points, channel));
    }
    if (channel < points.channels) {
      Floats last[kSpan * kSpan];
      for (int pixel = 0; pixel < kSpan * kSpan; ++pixel) {
        last[pixel] = LoadFirst(static_cast<const float*>(pixels[pixel]) + channel,
                                points.channels - channel);
      }
      TransformSquare<Floats, kSpan, kSpan, Rule::Pixels>(
          [&](int row, int column) { return energy.Add(row, column, last[row * kSpan + column]); },
          PointStorer<float>(points, channel));
    }
    return energy.IsEven(tile, points.channels);
  }

  /// Hands `store` the tile's sums for one vector of channels.
  template <class Storer>
  [[gnu::always_inline]] static void Sum(const WinogradPoints& points, int64_t channel,
                                         const float* bias, const Storer& store) {
    const Floats start =
        bias != nullptr ? LoadUpTo(bias + channel, points.channels - channel) : Floats{};
    TransformSquare<Floats, kSpan, kSide, Rule::Results>(
        PointLoader<Floats, kSpan>(points, channel),
        [&](int row, int column, Floats sum) { store(row, column, sum + start); });
  }

  /// Whole vectors of channels, through an epilogue that is only a residual and a `TileActivation`.
  [[gnu::flatten]] static void FinishInRegisters(const WinogradPoints points,
                                                 const WinogradResults results, const float* bias,
                                                 const TileActivation activation) {
    const Destination to = *results.destination;
    for (int64_t channel = 0; channel < points.channels; channel += kLanes) {
      const int64_t first = results.first_channel + channel;
      Floats line[kSide][1];
      Sum(points, channel, bias, [&](int row, int column, Floats sum) {
        line[column][0] = sum;
        if (column + 1 == kSide && row < results.rows) {
          FinishLine(line, results.first_pixel + row * results.row_step, first, results, to,
                     activation);
        }
      });
    }
  }

  [[gnu::always_inline]] static void FinishLine(Floats (&line)[kSide][1], int64_t first_pixel,
                                                int64_t channel, const WinogradResults& results,
                                                const Destination& to,
                                                const TileActivation& activation) {
    const auto each = [&](const auto& visit) __attribute__((always_inline)) {
      TENON_UNROLL
      for (int column = 0; column < kSide; ++column) {
        if (column < results.columns) [[likely]] {
          visit(line[column][0], first_pixel + column * results.column_step);
        }
      }
    };
    if (to.residual != nullptr) {
      each([&](Floats& sum, int64_t pixel) {
        sum += Load(static_cast<const float*>(to.residual) + pixel * to.residual_stride + channel);
      });
    }
    activation.Apply(line, channel, kLanes);
    each([&](Floats sum, int64_t pixel) {
      Store(static_cast<float*>(to.output) + pixel * to.output_stride + channel, sum);
    });
  }

  /// The sums take the place of the first points, which have been read by then.
  [[gnu::flatten]] static void SumInPlace(const WinogradPoints points, const float* bias) {
    for (int64_t channel = 0; channel < points.channels; channel += kLanes) {
      Sum(points, channel, bias, PointStorer<float>(points, channel));
    }
  }

  static void ToResults(const WinogradPoints& points, const WinogradResults& results) {
    const Destination& whole = *results.destination;
    const float* bias = whole.bias != nullptr
                            ? static_cast<const float*>(whole.bias) + results.first_channel
                            : nullptr;
    const TileActivation activation(whole);
    if (activation.IsComplete() && points.channels % kLanes == 0) {
      FinishInRegisters(points, results, bias, activation);
      return;
    }
    SumInPlace(points, bias);
    Destination to = whole;
    to.output_stride *= results.column_step;
    to.residual_stride *= results.column_step;
    for (int64_t row = 0; row < results.rows; ++row) {
      const int64_t pixel = results.first_pixel + row * results.row_step;
      to.output = static_cast<float*>(whole.output) + pixel * whole.output_stride;
      if (whole.residual != nullptr) {
        to.residual = static_cast<const float*>(whole.residual) + pixel * whole.residual_stride;
      }
      FinishFloats(static_cast<float*>(points.data) + row * kSide * points.point_stride,
                   points.point_stride, results.columns, results.first_channel, points.channels,
                   to);
    }
  }

  static constexpr WinogradKernel kKernel{kSide,       sizeof(float), &kFloatGemm, 2 * kWide,
                                          FromWeights, FromPixels,    ToResults,   ToTaps};
};

}  // namespace tenon::cpu::TENON_ISA

// Winograd's convolution on floats: the changes to and from points, a vector of channels at a time.
#pragma once

#include "cpu/kernels/products/float_gemm.h"
#include "cpu/kernels/products/winograd_outliers.h"
#include "cpu/kernels/products/winograd_rules.h"

namespace tenon::cpu::TENON_ISA {

template <class Rule>
struct FloatWinograd {
  static constexpr int kSide = Rule::kSide;
  static constexpr int kSpan = kSide + 2;

  static bool FromWeights(const void* weights, const ByteFormat* /*format*/,
                          const WinogradPoints& points, float* norms) {
    // No sum overflows with weights below this, and pixels whose squares are finite.
    constexpr float kLargest = 0x1p32F;
    const int64_t channels = points.channels;
    Floats total{};
    for (int64_t channel = 0; channel < channels; channel += kLanes) {
      Floats sizes[3] = {};
      const auto load = [&](int row, int column) {
        const Floats tap =
            LoadUpTo(static_cast<const float*>(weights) + (row * 3 + column) * channels + channel,
                     channels - channel);
        sizes[row] += Abs(tap);
        return tap;
      };
      TransformSquare<Floats, 3, kSpan, Rule::Weights>(load, PointStorer<float>(points, channel));
      const Floats size = sizes[0] + sizes[1] + sizes[2];
      StoreUpTo(norms + channel, LoadUpTo(norms + channel, channels - channel) + size,
                channels - channel);
      total += size;
    }
    return All(total < kLargest);
  }

  [[gnu::flatten]] static void ToTaps(const std::byte* points, size_t point_bytes, int64_t depth,
                                      std::byte* taps) {
    const size_t tap_bytes = FloatPackedBytes(kPanelWidth, depth);
    for (size_t at = 0; at < tap_bytes; at += sizeof(Floats)) {
      Floats window[3][3];
      TransformSquare<Floats, kSpan, 3, Rule::Taps>(
          [&](int row, int column) {
            return Load(points + (row * kSpan + column) * point_bytes + at);
          },
          [&](int row, int column, Floats tap) { window[row][column] = tap; });
      ClearResidues(window);
      TENON_UNROLL
      for (int tap = 0; tap < 9; ++tap) {
        Store(taps + tap * tap_bytes + at, window[tap / 3][tap % 3]);
      }
    }
  }

  /// A tap that was zero must be zero again, or a huge pixel would show through it. The points hold
  /// each corner alone, the tap between two corners in a sum with them, and the centre with all.
  [[gnu::always_inline]] static void ClearResidues(Floats (&window)[3][3]) {
    // What rounding leaves of a zero, as a share of the largest tap in its sum.
    constexpr float kResidue = 0x1p-20F;
    Floats largest{};
    const auto clear = [](Floats& tap, Floats scale) {
      tap = Abs(tap) < scale * kResidue ? Floats{} : tap;
    };
    const auto clear_between = [&](Floats first, Floats& tap, Floats last) {
      const Floats corner = Max(Abs(first), Abs(last));
      largest = Max(largest, Max(corner, Abs(tap)));
      clear(tap, corner);
    };
    clear_between(window[0][0], window[0][1], window[0][2]);
    clear_between(window[2][0], window[2][1], window[2][2]);
    clear_between(window[0][0], window[1][0], window[2][0]);
    clear_between(window[0][2], window[1][2], window[2][2]);
    clear(window[1][1], largest);
  }

  static bool FromPixels(const WinogradPixels& tile, const ByteFormat* /*format*/,
                         const WinogradPoints& points) {
    return tile.gains != nullptr ? TransformTile<true>(tile, points)
                                 : TransformTile<false>(tile, points);
  }

  template <bool kHasGains>
  [[gnu::flatten, gnu::noinline]] static bool TransformTile(const WinogradPixels& tile,
                                                            const WinogradPoints& shared) {
    const void* const* pixels = tile.pixels;
    const WinogradPoints points = shared;
    TileEnergy<kSide> energy;
    Floats gains{};
    const auto note = [&](int row, int column, Floats x) {
      energy.Add(row, column, kHasGains ? x * gains : x);
      return x;
    };
    int64_t channel = 0;
    for (; channel + kLanes <= points.channels; channel += kLanes) {
      if constexpr (kHasGains) {
        gains = Load(tile.gains + channel);
      }
      TransformSquare<Floats, kSpan, kSpan, Rule::Pixels>(
          [&](int row, int column) {
            const auto* pixel = static_cast<const float*>(pixels[row * kSpan + column]);
            return note(row, column, Load(pixel + channel));
          },
          PointStorer<float>(points, channel));
    }
    if (channel < points.channels) {
      if constexpr (kHasGains) {
        gains = LoadFirst(tile.gains + channel, points.channels - channel);
      }
      Floats last[kSpan * kSpan];
      for (int pixel = 0; pixel < kSpan * kSpan; ++pixel) {
        last[pixel] = LoadFirst(static_cast<const float*>(pixels[pixel]) + channel,
                                points.channels - channel);
      }
      TransformSquare<Floats, kSpan, kSpan, Rule::Pixels>(
          [&](int row, int column) { return note(row, column, last[row * kSpan + column]); },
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
    for (int64_t row = 0; row < results.rows; ++row) {
      Destination to = FloatsFromRow(whole, results.first_pixel + row * results.row_step);
      to.output_stride *= results.column_step;
      to.residual_stride *= results.column_step;
      FinishFloats(static_cast<float*>(points.data) + row * kSide * points.point_stride,
                   points.point_stride, results.columns, results.first_channel, points.channels,
                   to);
    }
  }

  static constexpr WinogradKernel kKernel{kSide,       sizeof(float), &kFloatGemm, 2 * kPanelWidth,
                                          FromWeights, FromPixels,    ToResults,   ToTaps};
};

}  // namespace tenon::cpu::TENON_ISA

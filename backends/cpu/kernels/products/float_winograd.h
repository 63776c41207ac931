// Winograd's convolution on floats: the changes to and from points, a vector of channels at a time.
#pragma once

#include "cpu/kernels/products/float_gemm.h"
#include "cpu/kernels/products/winograd_outliers.h"
#include "cpu/kernels/products/winograd_rules.h"

namespace tenon::cpu::TENON_ISA {

/// As `FinishFloats`, for sums in rows of whole vectors, each for any row of the destination, or
/// for none if that is negative.
[[gnu::noinline]] inline void FinishScatteredFloats(float* sums, const int64_t* rows, int64_t count,
                                                    int64_t first_column, int64_t columns,
                                                    const Destination& whole) {
  const Destination to = whole;
  const int64_t width = DivideRoundingUp(columns, kLanes) * kLanes;
  const auto activate = [&](const Activation& activation) {
    if (activation.kind == Activation::Kind::Slopes) {
      const RowOperand slopes{to.factors + first_column, 0, false};
      Activate(activation, {count, columns, {sums, width, false}, slopes, sums, width});
    } else if (activation.kind != Activation::Kind::None) {
      Activate(activation, {1, count * width, {sums, 0, false}, {}, sums, 0});
    }
  };
  const auto each = [&](const auto& visit) {
    for (int64_t column = 0; column < columns; column += kLanes) {
      for (int64_t index = 0; index < count; ++index) {
        if (rows[index] >= 0) [[likely]] {
          visit(sums + index * width + column, rows[index], first_column + column,
                columns - column);
        }
      }
    }
  };
  activate(to.floats->first);
  if (const auto* residual = static_cast<const float*>(to.residual)) {
    each([&](float* sum, int64_t row, int64_t column, int64_t left) {
      Store(sum, Load(sum) + LoadUpTo(residual + row * to.residual_stride + column, left));
    });
  }
  activate(to.floats->last);
  each([&](const float* sum, int64_t row, int64_t column, int64_t left) {
    StoreUpTo(static_cast<float*>(to.output) + row * to.output_stride + column, Load(sum), left);
  });
}

/// A tile over one axis is a single row, whichever way it lies in the image.
template <class Rule, int kAxes>
struct FloatWinograd {
  static constexpr int kSide = Rule::kSide;
  static constexpr int kTaps = Rule::kTaps;
  static constexpr int kSpan = kSide + kTaps - 1;
  static constexpr int kPixelRows = kAxes == 2 ? kSpan : 1;
  static constexpr int kTapRows = kAxes == 2 ? kTaps : 1;
  static constexpr int kResults = kAxes == 2 ? kSide * kSide : kSide;
  static constexpr int kStripColumns = 2 * kPanelWidth;

  template <int kFrom, int kTo, void (*kRule)(const Floats (&)[kFrom], Floats (&)[kTo])>
  [[gnu::always_inline]] static void Transform(const auto& load, const auto& store) {
    if constexpr (kAxes == 2) {
      TransformSquare<Floats, kFrom, kTo, kRule>(load, store);
    } else {
      TransformLine<kFrom, kTo, kRule>(load, store);
    }
  }

  static bool FromWeights(const void* const* taps, const ByteFormat* /*format*/,
                          const WinogradPoints& points, float* norms) {
    // No sum overflows with weights below this, and pixels whose squares are finite.
    constexpr float kLargest = 0x1p32F;
    const int64_t channels = points.channels;
    Floats total{};
    for (int64_t channel = 0; channel < channels; channel += kLanes) {
      Floats sizes[3] = {};
      const auto load = [&](int row, int column) {
        const Floats tap = LoadUpTo(static_cast<const float*>(taps[row * kTaps + column]) + channel,
                                    channels - channel);
        sizes[column % 3] += Abs(tap);
        return tap;
      };
      Transform<kTaps, kSpan, Rule::Weights>(load, PointStorer<float>(points, 0, channel));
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
      Floats window[kTapRows][kTaps];
      Transform<kSpan, kTaps, Rule::Taps>(
          [&](int row, int column) {
            return Load(points + (row * kSpan + column) * point_bytes + at);
          },
          [&](int row, int column, Floats tap) { window[row][column] = tap; });
      ClearResidues(window);
      ForEachSum(window, [&](Floats tap, int row, int column) {
        Store(taps + (row * kTaps + column) * tap_bytes + at, tap);
      });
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

  /// The points of a line hold each end alone, and the other taps in longer sums.
  [[gnu::always_inline]] static void ClearResidues(Floats (&window)[1][kTaps]) {
    constexpr float kResidue = 0x1p-18F;
    Floats largest{};
    ForEachSum(window, [&](Floats tap, int, int) { largest = Max(largest, Abs(tap)); });
    TENON_UNROLL
    for (int tap = 1; tap < kTaps - 1; ++tap) {
      window[0][tap] = Abs(window[0][tap]) < largest * kResidue ? Floats{} : window[0][tap];
    }
  }

  static void FromPixels(const WinogradPixels& all, const WinogradPoints& points) {
    const bool is_plain = all.gains == nullptr && (kAxes == 2 || all.slope == 1);
    is_plain ? TransformTiles<true>(all, points) : TransformTiles<false>(all, points);
  }

  template <bool kIsPlain>
  [[gnu::flatten, gnu::noinline]] static void TransformTiles(const WinogradPixels& all,
                                                             const WinogradPoints points) {
    const Floats slope = Splat(all.slope);
    for (int64_t tile = 0; tile < all.count; ++tile) {
      int64_t edge[kPixelRows * kSpan];
      WinogradSource& source = all.tiles[tile];
      const TilePixels<float> pixels(all, source, edge);
      TileEnergy<kPixelRows, kSpan, kTaps> energy;
      const auto transform = [&](int64_t channel, int64_t count, const auto& load) {
        const Floats gains =
            kIsPlain || all.gains == nullptr ? Splat(1) : LoadUpTo(all.gains + channel, count);
        Transform<kSpan, kSpan, Rule::Pixels>(
            [&](int row, int column) {
              const Floats stored = load(row * kSpan + column);
              const Floats x = kIsPlain || kAxes == 2 ? stored : Slope(stored, slope);
              energy.Add(row, column, kIsPlain ? x : x * gains);
              return x;
            },
            PointStorer<float>(points, tile, channel));
      };
      int64_t channel = 0;
      for (; channel + kLanes <= points.channels; channel += kLanes) {
        transform(channel, kLanes, [&](int pixel) { return Load(pixels.At(pixel, channel)); });
      }
      if (const int64_t count = points.channels - channel; count > 0) {
#if defined(TENON_MASKS_MEMORY)
        transform(channel, count,
                  [&](int pixel) { return LoadFirst(pixels.At(pixel, channel), count); });
#else
        Floats last[kPixelRows * kSpan];
        for (int pixel = 0; pixel < kPixelRows * kSpan; ++pixel) {
          last[pixel] = LoadFirst(pixels.At(pixel, channel), count);
        }
        transform(channel, count, [&](int pixel) { return last[pixel]; });
#endif
      }
      source.has_outlier = !energy.IsEven(all, pixels, source.results, points.channels);
    }
  }

  /// Hands `store` a tile's sums for one vector of channels.
  [[gnu::always_inline]] static void Sum(const WinogradPoints& points, int64_t tile,
                                         int64_t channel, const float* bias, const auto& store) {
    const Floats start = Load(bias + channel);
    Transform<kSpan, kSide, Rule::Results>(
        PointLoader<Floats, kSpan, kPixelRows>(points, tile, channel),
        [&](int row, int column, Floats sum)
            __attribute__((always_inline)) { store(row, column, sum + start); });
  }

  /// Whole vectors of channels, through an epilogue that is only a residual and a `TileActivation`.
  [[gnu::flatten]] static void FinishInRegisters(const WinogradPoints points,
                                                 const WinogradResults results, const float* bias,
                                                 const TileActivation activation) {
    const Destination to = *results.destination;
    for (int64_t tile = 0; tile < results.count; ++tile) {
      const WinogradTarget target = results.tiles[tile];
      for (int64_t channel = 0; channel < points.channels; channel += kLanes) {
        Floats line[kSide][1];
        Sum(points, tile, channel, bias,
            [&](int row, int column, Floats sum) __attribute__((always_inline)) {
              line[column][0] = sum;
              if (column + 1 == kSide) {
                FinishLine(line, {target.first_row, target.results >> row * kSide},
                           results.offsets + row * kSide, results.first_channel + channel, to,
                           activation);
              }
            });
      }
    }
  }

  [[gnu::always_inline]] static void FinishLine(Floats (&line)[kSide][1], WinogradTarget target,
                                                const int64_t* offsets, int64_t channel,
                                                const Destination& to,
                                                const TileActivation& activation) {
    const auto each = [&](const auto& visit) __attribute__((always_inline)) {
      TENON_UNROLL
      for (int column = 0; column < kSide; ++column) {
        if ((target.results >> column & 1) != 0) [[likely]] {
          visit(line[column][0], target.first_row + offsets[column]);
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

  /// Any epilogue, over a few tiles at a time. Their sums lie side by side in the first-level
  /// cache.
  static void FinishApart(const WinogradPoints points, const WinogradResults& results,
                          const float* bias) {
    constexpr int kRoom = 16 * kStripColumns;
    const int64_t width = DivideRoundingUp(points.channels, kLanes) * kLanes;
    const int64_t most = kRoom / (kResults * width);
    alignas(Floats) float sums[kRoom];
    int64_t rows[kRoom / kLanes];
    for (int64_t first = 0; first < results.count; first += most) {
      const int64_t count = Least(most, results.count - first);
      for (int64_t tile = 0; tile < count; ++tile) {
        const WinogradTarget target = results.tiles[first + tile];
        for (int result = 0; result < kResults; ++result) {
          rows[tile * kResults + result] =
              (target.results >> result & 1) != 0 ? target.first_row + results.offsets[result] : -1;
        }
        for (int64_t channel = 0; channel < width; channel += kLanes) {
          float* next = sums + tile * kResults * width + channel;
          Sum(points, first + tile, channel, bias, [&](int /*row*/, int /*column*/, Floats sum) {
            Store(next, sum);
            next = Opaque(next + width);
          });
        }
      }
      FinishScatteredFloats(sums, rows, count * kResults, results.first_channel, points.channels,
                            *results.destination);
    }
  }

  static void ToResults(const WinogradPoints& points, const WinogradResults& results) {
    const Destination& to = *results.destination;
    float bias[kStripColumns] = {};
    for (int64_t channel = 0; channel < points.channels && to.bias != nullptr; channel += kLanes) {
      Store(bias + channel,
            LoadUpTo(static_cast<const float*>(to.bias) + results.first_channel + channel,
                     points.channels - channel));
    }
    const TileActivation activation(to);
    if (activation.IsComplete() && points.channels % kLanes == 0) {
      FinishInRegisters(points, results, bias, activation);
    } else {
      FinishApart(points, results, bias);
    }
  }

  static constexpr WinogradKernel kKernel{kSide,       kTaps,         kAxes,       sizeof(float),
                                          &kFloatGemm, kStripColumns, FromWeights, FromPixels,
                                          ToResults,   ToTaps};
};

template <class Rule>
inline constexpr WinogradKernel kSquareWinograd = FloatWinograd<Rule, 2>::kKernel;
template <int kSide, int kTaps>
inline constexpr WinogradKernel kLineWinograd = FloatWinograd<ToomCook<kSide, kTaps>, 1>::kKernel;

}  // namespace tenon::cpu::TENON_ISA

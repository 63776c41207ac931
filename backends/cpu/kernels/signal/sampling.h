// Weighted sums of pixels at positions that are given as data. A grid's taps are worked out with a
// point in each lane, and then summed with a channel in each lane.
#pragma once

#include "cpu/kernels/rows/along_row.h"
#include "cpu/kernels/rows/byte_rows.h"
#include "cpu/kernels/signal/signal_table.h"
#include "cpu/kernels/vector_math.h"

namespace tenon::cpu::TENON_ISA {

/// One axis of an image under a grid.
class GridAxis {
 public:
  GridAxis(const ops::GridSample& op, int64_t size)
      : units_(op.units),
        border_(op.border),
        size_(static_cast<float>(size)),
        margin_(op.units == ops::GridUnits::Edges ? 0.5F : 0),
        period_(size > 1 ? 2 * (size_ - 1 + 2 * margin_) : 2) {}

  /// The position in pixels, or a nearer one with the same result. It is finite or NaN.
  Floats Position(Floats x) const {
    if (units_ != ops::GridUnits::Pixels) {
      x = units_ == ops::GridUnits::Centers ? (x + 1.0F) / 2.0F * (size_ - 1)
                                            : ((x + 1.0F) * size_ - 1.0F) / 2.0F;
    }
    if (border_ != ops::GridBorder::Reflect) {
      return Clamp(x, Splat(-3), Splat(size_ + 2));
    }
    if (AnyLess(Splat(4 * GridPoints::kLargestSize), Abs(x))) [[unlikely]] {
      for (int lane = 0; lane < kLanes; ++lane) {
        x[lane] = __builtin_fmodf(x[lane], period_);
      }
    }
    return x;
  }

  /// The pixel that stands for a whole position, or -1 for a zero.
  Ints Pixel(Floats x) const {
    if (border_ == ops::GridBorder::Reflect) {
      x += margin_;
      x = Abs(x - Round(x / period_) * period_) - margin_;
    }
    const Floats inside = Clamp(x, Floats{}, Splat(size_ - 1));
    return border_ == ops::GridBorder::Zeros ? RoundToInts(inside) | (inside != x)
                                             : RoundToInts(inside);
  }

 private:
  ops::GridUnits units_;
  ops::GridBorder border_;
  float size_;
  float margin_;
  float period_;
};

/// The weight of tap `tap` of `kTaps`, for a point that is `fraction` past a whole position.
template <int kTaps>
[[gnu::always_inline]] inline Floats TapWeight(int tap, Floats fraction) {
  constexpr float kCubic = -0.75F;
  if constexpr (kTaps < 4) {
    return kTaps == 1 ? Splat(1) : tap == 0 ? 1.0F - fraction : fraction;
  }
  const Floats near = tap < 2 ? fraction : 1.0F - fraction;
  return tap == 1 || tap == 2 ? ((kCubic + 2) * near - (kCubic + 3)) * near * near + 1.0F
                              : kCubic * near * (near - 1.0F) * (near - 1.0F);
}

/// Coordinate `index` of up to `kLanes` points.
template <int kAxes>
[[gnu::always_inline]] inline Floats LoadCoordinates(const float* grid, int index, int64_t points) {
  if constexpr (kAxes <= 2) {
    const Halves<Floats> all = LoadHalves<Floats>(grid, 0, kAxes * points);
    return Shuffled(all.low, all.high, kAxes * LaneNumbers() + index);
  }
  Floats x{};
  for (int lane = 0; lane < points; ++lane) {
    x[lane] = grid[lane * kAxes + index];
  }
  return x;
}

/// The taps of a point in each lane. An offset is negative where the border is zero.
template <int kTaps, int kAxes>
struct GridTaps {
  /// `kTaps`, which is 1, 2 or 4, to the power of `kAxes`.
  static constexpr int kCount = 1 << (kTaps / 2 * kAxes);

  GridTaps(const GridPoints& all, const float* grid, int64_t points) {
    offsets[0] = Ints{};
    weights[0] = Splat(1);
    Ints is_nan{};
    auto stride = static_cast<int32_t>(all.channels);
    for (int index = 0, count = 1; index < kAxes; ++index, count *= kTaps) {
      const int64_t size = all.sizes[kAxes - 1 - index];
      const GridAxis axis(all.op, size);
      Floats x = axis.Position(LoadCoordinates<kAxes>(grid, index, points));
      is_nan |= IsNan(x);
      x = IsNan(x) ? Floats{} : x;
      const Floats whole = kTaps == 1 ? Round(x) : Floor(x);
      TENON_UNROLL
      for (int tap = kTaps - 1; tap >= 0; --tap) {
        const Ints pixel = axis.Pixel(whole + static_cast<float>(kTaps == 4 ? tap - 1 : tap));
        const Floats weight = TapWeight<kTaps>(tap, x - whole);
        for (int old = 0; old < count; ++old) {
          offsets[tap * count + old] =
              (offsets[old] + pixel * stride) | ((offsets[old] | pixel) < 0);
          weights[tap * count + old] = weights[old] * weight;
        }
      }
      stride *= static_cast<int32_t>(size);
    }
    offsets[0] &= ~is_nan;
    weights[0] = is_nan ? Splat(__builtin_nanf("")) : weights[0];
  }

  Ints offsets[kCount];
  Floats weights[kCount];
};

/// For an image of a few channels, whose points stay in their lanes.
template <class Taps>
[[gnu::always_inline]] inline void SumTapsInLanes(const Taps& taps, int64_t points,
                                                  const float* image, int64_t channels,
                                                  float* output) {
  int32_t offsets[Taps::kCount][kLanes];
  for (int tap = 0; tap < Taps::kCount; ++tap) {
    Store(offsets[tap], taps.offsets[tap] < 0 ? Ints{} : taps.offsets[tap]);
  }
  for (int64_t channel = 0; channel < channels; ++channel) {
    Floats sums{};
    for (int tap = 0; tap < Taps::kCount; ++tap) {
      const Floats pixels = Gathered(image + channel, Opaque(&offsets[tap][0]));
      sums = taps.offsets[tap] < 0 ? sums : MultiplyAdd(pixels, taps.weights[tap], sums);
    }
    if (channels == 1) {
      return StoreUpTo(output, sums, points);
    }
    for (int point = 0; point < points; ++point) {
      output[point * channels + channel] = sums[point];
    }
  }
}

template <class Taps>
[[gnu::always_inline]] inline void SumTapsOfPoint(const Taps& taps, int point, const float* image,
                                                  int64_t channels, float* output) {
  AlongRow(channels, [&]<int kVectors>(int64_t first, int64_t lanes) TENON_INLINE {
    Floats sums[kVectors] = {};
    _Pragma("GCC unroll 4") for (int tap = 0; tap < Taps::kCount; ++tap) {
      if (const int32_t offset = taps.offsets[tap][point]; offset >= 0) [[likely]] {
        TENON_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          sums[v] = MultiplyAdd(LoadUpTo(image + offset + first + v * kLanes, lanes),
                                Splat(taps.weights[tap][point]), sums[v]);
        }
      }
    }
    TENON_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      StoreUpTo(output + first + v * kLanes, sums[v], lanes);
    }
  });
}

template <int kTaps, int kAxes>
[[gnu::flatten]] void SampleGridWith(const GridPoints all) {
  for (int64_t first = 0; first < all.points; first += kLanes) {
    const int64_t points = Least(kLanes, all.points - first);
    const GridTaps<kTaps, kAxes> taps(all, all.grid + first * kAxes, points);
    if (all.channels < 4) {
      SumTapsInLanes(taps, points, all.image, all.channels, all.output + first * all.channels);
      continue;
    }
    for (int point = 0; point < points; ++point) {
      SumTapsOfPoint(taps, point, all.image, all.channels,
                     all.output + (first + point) * all.channels);
    }
  }
}

template <int kTaps>
void SampleGridWith(const GridPoints& all) {
  (all.axes == 1   ? SampleGridWith<kTaps, 1>
   : all.axes == 2 ? SampleGridWith<kTaps, 2>
                   : SampleGridWith<kTaps, 3>)(all);
}

inline void SampleGrid(const GridPoints& all) {
  switch (all.op.interpolation) {
    case ops::Interpolation::Nearest:
      return SampleGridWith<1>(all);
    case ops::Interpolation::Linear:
      return SampleGridWith<2>(all);
    case ops::Interpolation::Cubic:
      return SampleGridWith<4>(all);
  }
}

[[gnu::flatten]] inline void SumPixels(const PixelSum& shared) {
  const PixelSum sum = shared;
  AlongRow(sum.channels, [&]<int kVectors>(int64_t first, int64_t lanes) TENON_INLINE {
    Floats totals[kVectors] = {};
    for (int64_t row = 0; row < sum.row_count; ++row) {
      const float* line = sum.image + sum.rows[row].offset + first;
      Floats parts[kVectors] = {};
      for (int64_t column = 0; column < sum.column_count; ++column) {
        TENON_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          parts[v] = MultiplyAdd(LoadUpTo(line + sum.columns[column].offset + v * kLanes, lanes),
                                 Splat(sum.columns[column].weight), parts[v]);
        }
      }
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        totals[v] = MultiplyAdd(parts[v], Splat(sum.rows[row].weight), totals[v]);
      }
    }
    TENON_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      StoreUpTo(sum.output + first + v * kLanes, totals[v], lanes);
    }
  });
}

}  // namespace tenon::cpu::TENON_ISA

// Reducing a window of float pixels to one, for pooling and reductions.
#pragma once

#include "cpu/kernels/rows/along_row.h"
#include "cpu/kernels/stops.h"
#include "ops/window_reduction.h"

namespace tenon::cpu::TENON_ISA {

inline int64_t PixelsOf(const WindowReduction& reduction) {
  return reduction.planes * reduction.rows * reduction.columns;
}

/// Whether a window is one or more consecutive elements.
inline bool IsOneRun(const WindowReduction& reduction) {
  return reduction.channels == 1 && reduction.planes == 1 && reduction.rows == 1 &&
         reduction.columns > 0 && reduction.column_stride == 1;
}

inline bool IsSquare(const WindowReduction& reduction, int64_t side) {
  return reduction.planes == 1 && reduction.rows == side && reduction.columns == side;
}

/// Consecutive rows, or windows, of `length` elements that start `step` apart.
struct Runs {
  int64_t count;
  int64_t length;
  int64_t step;
};

/// Lane k is what run `first` + k comes to: the lanes of `total(start, length, readable)`,
/// combined. That may read `readable` elements, so most runs take their last vector whole.
template <int kVectorLength, class Total, class Combine>
[[gnu::always_inline]] inline auto CombineRuns(const Runs runs, int64_t first, const Total& total,
                                               const Combine& combine) {
  const int64_t end = (runs.count - 1) * runs.step + runs.length;
  decltype(total(0, 0, 0)) x[kLanes];
  if (runs.length <= kVectorLength && (first + kLanes - 1) * runs.step + kVectorLength <= end) {
    TENON_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) {
      x[lane] = total((first + lane) * runs.step, Least(runs.length, kVectorLength), kVectorLength);
    }
    return CombineLanesOfEach(x, combine);
  }
  decltype(x) some{};
  for (int lane = 0; lane < Least(kLanes, runs.count - first); ++lane) {
    const int64_t start = (first + lane) * runs.step;
    some[lane] = total(start, runs.length, end - start);
  }
  return CombineLanesOfEach(some, combine);
}

template <class Element = uint8_t, class Visit>
[[gnu::always_inline]] inline void ForEachPixel(const WindowReduction& reduction, int64_t channel,
                                                const Visit& visit) {
  int64_t steps_left = kStepsBetweenStops;
  for (int64_t plane = 0; plane < reduction.planes; ++plane) {
    const Element* first =
        static_cast<const Element*>(reduction.input) + plane * reduction.plane_stride + channel;
    for (int64_t row = 0; row < reduction.rows; ++row) {
      const Element* pixel = first + row * reduction.row_stride;
      for (int64_t column = 0; column < reduction.columns;
           ++column, pixel += reduction.column_stride) {
        visit(pixel);
        if (--steps_left == 0) [[unlikely]] {
          steps_left = kStepsBetweenStops;
          CheckForStop();
        }
      }
    }
  }
}

template <ops::ReduceFunction kFunction>
struct Reducer {
  using enum ops::ReduceFunction;

  static Floats Identity() {
    return Splat(kFunction == Sum       ? 0
                 : kFunction == Product ? 1
                 : kFunction == Minimum ? kInfinity
                                        : -kInfinity);
  }

  static Floats Combine(Floats total, Floats term) {
    return kFunction == Sum       ? total + term
           : kFunction == Product ? total * term
           : kFunction == Minimum ? MinOrNan(total, term)
                                  : MaxOrNan(total, term);
  }

  /// The result, in every lane.
  static Floats AcrossLanes(Floats values) { return Splat(CombineLanes(values, Combine)[0]); }

  /// Consecutive elements, with lanes still to be combined. It may read `readable` of them.
  static Floats AlongRun(const float* input, int64_t count, int64_t readable) {
    if (count <= kLanes) {
      return KeepFirst(LoadUpTo(input, readable), count, Identity());
    }
    Floats total = Identity();
    int64_t index = 0;
    while (index + 2 * kLanes <= count) {
      Floats even = Identity();
      Floats odd = Identity();
      for (const int64_t end = Least(count, index + kPartialSumTerms * 2 * kLanes);
           index + 2 * kLanes <= end; index += 2 * kLanes) {
        even = Combine(even, Load(input + index));
        odd = Combine(odd, Load(input + index + kLanes));
      }
      total = Combine(total, Combine(even, odd));
      AllowStopAt(index);
    }
    for (; index < count; index += kLanes) {
      total = Combine(
          total, KeepFirst(LoadUpTo(input + index, readable - index), count - index, Identity()));
    }
    return total;
  }

  /// `kVectors` vectors of channels. A single one may be short.
  template <int kVectors>
  [[gnu::flatten]] static void Channels(const WindowReduction& reduction, int64_t channel,
                                        float divisor) {
    const int64_t left = kVectors == 1 ? reduction.channels - channel : kLanes;
    Floats totals[kVectors];
    Floats parts[kVectors];
    TENON_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      totals[v] = parts[v] = Identity();
    }
    int64_t terms = 0;
    ForEachPixel<float>(reduction, channel, [&](const float* pixel) {
      const bool ends_run = kFunction == Sum && ++terms % kPartialSumTerms == 0;
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        parts[v] = Combine(parts[v], LoadUpTo(pixel + v * kLanes, left));
      }
      if (ends_run) [[unlikely]] {
        TENON_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          totals[v] += parts[v];
          parts[v] = Identity();
        }
      }
    });
    TENON_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      StoreUpTo(static_cast<float*>(reduction.output) + channel + v * kLanes,
                kFunction == Sum ? (totals[v] + parts[v]) / divisor : parts[v], left);
    }
  }

  /// Windows of consecutive elements, a vector of them at a time.
  [[gnu::flatten, gnu::noinline]] static void ManyRuns(const WindowReduction all, float divisor) {
    const auto total = [&](int64_t start, int64_t length, int64_t readable) TENON_INLINE {
      return AlongRun(static_cast<const float*>(all.input) + start, length, readable);
    };
    const Runs runs{all.windows, all.columns, all.input_step};
    for (int64_t first = 0; first < runs.count; first += kLanes) {
      // A sum starts from +0, even that of one whole vector.
      const Floats totals = Combine(Identity(), CombineRuns<kLanes>(runs, first, total, Combine));
      StoreUpTo(static_cast<float*>(all.output) + first, totals / divisor, runs.count - first);
    }
  }

  /// The usual poolings, whose loops would cost more than their loads.
  template <int kSide>
  static void Squares(const WindowReduction reduction, float divisor) {
    for (int64_t window = 0; window < reduction.windows; ++window) {
      const float* input =
          static_cast<const float*>(reduction.input) + window * reduction.input_step;
      float* output = static_cast<float*>(reduction.output) + window * reduction.output_step;
      for (int64_t next = 0; next < reduction.channels; next += kLanes) {
        // The last vector may repeat some channels.
        const int64_t channel = Least(next, reduction.channels - kLanes);
        Floats total = Load(input + channel);
        TENON_UNROLL
        for (int tap = 1; tap < kSide * kSide; ++tap) {
          total = Combine(total, Load(input + channel + tap / kSide * reduction.row_stride +
                                      tap % kSide * reduction.column_stride));
        }
        Store(output + channel, kFunction == Sum ? total / divisor : total);
      }
    }
  }

  [[gnu::flatten]] static void Run(WindowReduction reduction, float divisor) {
    if (IsOneRun(reduction) && reduction.output_step == 1 &&
        (reduction.input_step != 1 || reduction.columns >= 8 * kLanes)) {
      return ManyRuns(reduction, divisor);
    }
    // Windows that lie a pixel apart, with no gaps, are one window of all their channels.
    if (reduction.input_step == reduction.channels && reduction.output_step == reduction.channels) {
      reduction.channels *= reduction.windows;
      reduction.windows = 1;
    }
    if (IsSquare(reduction, 2) && reduction.channels >= kLanes) {
      return Squares<2>(reduction, divisor);
    }
    if (IsSquare(reduction, 3) && reduction.channels >= kLanes) {
      return Squares<3>(reduction, divisor);
    }
    for (; reduction.windows > 0; --reduction.windows) {
      Folds(reduction) ? Folded(reduction, divisor) : Window(reduction, divisor);
      reduction.input = static_cast<const float*>(reduction.input) + reduction.input_step;
      reduction.output = static_cast<float*>(reduction.output) + reduction.output_step;
    }
  }

  static constexpr int64_t kMostFoldedChannels = 3 * kLanes;

  /// Whether it is a long line, with no gaps, of pixels that would leave lanes idle.
  static bool Folds(const WindowReduction& reduction) {
    return reduction.planes == 1 && reduction.rows == 1 && reduction.columns >= 8 * kLanes &&
           reduction.column_stride == reduction.channels && reduction.channels > 1 &&
           reduction.channels < kMostFoldedChannels && reduction.channels % kLanes != 0;
  }

  /// Takes `kLanes` pixels as one, and then reduces that and the pixels that were left over.
  [[gnu::noinline]] static void Folded(WindowReduction line, float divisor) {
    float pixels[2 * kLanes * kMostFoldedChannels];
    const int64_t left = line.columns % kLanes;
    WindowReduction wide = line;
    wide.columns /= kLanes;
    wide.column_stride = wide.channels *= kLanes;
    wide.output = pixels;
    Window(wide, 1);
    std::memcpy(pixels + wide.channels,
                static_cast<const float*>(line.input) + wide.columns * wide.channels,
                left * line.channels * sizeof(float));
    line.input = pixels;
    line.columns = kLanes + left;
    Window(line, divisor);
  }

  static void Window(const WindowReduction& reduction, float divisor) {
    int64_t channel = 0;
    for (; channel + 4 * kLanes <= reduction.channels; channel += 4 * kLanes) {
      Channels<4>(reduction, channel, divisor);
    }
    if (channel + 2 * kLanes <= reduction.channels) {
      Channels<2>(reduction, channel, divisor);
      channel += 2 * kLanes;
    }
    for (; channel < reduction.channels; channel += kLanes) {
      Channels<1>(reduction, channel, divisor);
    }
  }
};

inline void ReduceFloats(const WindowReduction& reduction, float divisor) {
  using enum ops::ReduceFunction;
  switch (reduction.function) {
    case Sum:
      return Reducer<Sum>::Run(reduction, 1);
    case Mean:
      return Reducer<Sum>::Run(reduction, divisor);
    case Product:
      return Reducer<Product>::Run(reduction, 1);
    case Minimum:
      return Reducer<Minimum>::Run(reduction, 1);
    case Maximum:
      return Reducer<Maximum>::Run(reduction, 1);
  }
}

[[gnu::flatten]] inline void SumSquaredDifferences(const WindowReduction& shared,
                                                   const float* centers, int64_t center_step,
                                                   float divisor) {
  const WindowReduction all = shared;
  const auto square = [](Floats x) { return x * x; };
  for (int64_t window = 0; window < all.windows; ++window, centers += center_step) {
    const float* input = static_cast<const float*>(all.input) + window * all.input_step;
    float* output = static_cast<float*>(all.output) + window * all.output_step;
    if (all.column_stride == 1) {
      const auto term = [=, center = *centers](int64_t at, int64_t lanes)
                            TENON_INLINE { return square(LoadUpTo(input + at, lanes) - center); };
      *output = SumOfLanes(SumAlongRow(all.columns, term))[0] / divisor;
      continue;
    }
    AlongRow(all.channels, [&]<int kCount>(int64_t first, int64_t lanes) TENON_INLINE {
      Floats sums[kCount] = {};
      SumDownColumns(all.columns, sums, [&](int64_t pixel, int v) TENON_INLINE {
        const int64_t at = first + v * kLanes;
        return square(LoadUpTo(input + pixel * all.column_stride + at, lanes) -
                      LoadUpTo(centers + at, lanes));
      });
      TENON_UNROLL
      for (int v = 0; v < kCount; ++v) {
        StoreUpTo(output + first + v * kLanes, sums[v] / divisor, lanes);
      }
    });
  }
}

}  // namespace tenon::cpu::TENON_ISA

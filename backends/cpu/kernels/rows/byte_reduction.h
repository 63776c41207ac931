// Reducing a window of 8-bit pixels to one, for pooling and reductions.
#pragma once

#include "cpu/kernels/rows/byte_rows.h"
#include "cpu/kernels/rows/reduction.h"

namespace tenon::cpu::TENON_ISA {

inline Bytes MaxBytes(Bytes a, Bytes b) {
  return a > b ? a : b;
}

/// Each lane is two int16.
inline Ints LargerShorts(Ints a, Ints b) {
  const auto x = reinterpret_cast<Shorts>(a);
  const auto y = reinterpret_cast<Shorts>(b);
  return reinterpret_cast<Ints>(x > y ? x : y);
}

/// The larger of a lane's two int16, neither of which is negative.
inline Ints LargerHalves(Ints x) {
  return LargerShorts(x >> 16, x & 0xFFFF);
}

inline Shorts ShortLaneNumbers() {
  return reinterpret_cast<Shorts>(LaneNumbers() * 0x00020002 + 0x00010000);
}

/// What a sum in int32 can hold.
inline constexpr int64_t kMostSummedBytes = INT32_MAX / UINT8_MAX;

/// Sums in 64 bits, one channel at a time: for a lone channel, and for a window that int32 could
/// not hold.
inline Halves<Floats> SumBytesApart(const WindowReduction& reduction, const ByteFormat format,
                                    int64_t channel) {
  float sums[kByteLanes] = {};
  for (int64_t lane = 0; lane < Least(kByteLanes, reduction.channels - channel); ++lane) {
    int64_t sum = 0;
    ForEachPixel(reduction, channel + lane,
                 [&](const uint8_t* pixel) { sum += *pixel ^ format.flip; });
    sums[lane] = static_cast<float>(sum - PixelsOf(reduction) * format.offset);
  }
  return LoadBoth<Floats>(sums);
}

/// The usual poolings' squares, whose loops would cost more than their loads, or for 0 any window.
template <int kSide>
[[gnu::always_inline]] inline void ForEachPixelOf(const WindowReduction& reduction, int64_t channel,
                                                  const auto& visit) {
  if constexpr (kSide == 0) {
    ForEachPixel(reduction, channel, visit);
  } else {
    TENON_UNROLL
    for (int tap = 0; tap < kSide * kSide; ++tap) {
      visit(static_cast<const uint8_t*>(reduction.input) + channel +
            tap / kSide * reduction.row_stride + tap % kSide * reduction.column_stride);
    }
  }
}

/// Xored with this, the wanted byte is the largest.
inline uint8_t OrderOf(const WindowReduction& reduction, const ByteFormat& format) {
  return format.flip ^ (reduction.function == ops::ReduceFunction::Minimum ? 0xFF : 0);
}

/// For `kByteLanes` channels, of which `left` exist.
template <int kSide>
[[gnu::always_inline]] inline Bytes FindExtremeBytes(const WindowReduction& reduction,
                                                     uint8_t order, int64_t channel, int64_t left) {
  Bytes best{};
  ForEachPixelOf<kSide>(reduction, channel, [&](const uint8_t* pixel) TENON_INLINE {
    best = MaxBytes(best, LoadUpTo(pixel, left) ^ order);
  });
  return best ^ order;
}

template <int kSide>
[[gnu::always_inline]] inline Halves<Floats> SumBytes(const WindowReduction& reduction,
                                                      const ByteFormat format, int64_t channel,
                                                      int64_t left) {
  const int64_t pixels = kSide > 0 ? kSide * kSide : PixelsOf(reduction);
  if (kSide == 0 && (left == 1 || pixels > kMostSummedBytes)) {
    return SumBytesApart(reduction, format, channel);
  }
  const Ints start = SplatInts(static_cast<int32_t>(-pixels * format.offset));
  Halves<Ints> sums{start, start};
  Shorts part{};
  int terms = 0;
  const auto add_part = [&] {
    sums = {sums.low + PairLow(part, Shorts{}), sums.high + PairHigh(part, Shorts{})};
    part = Shorts{};
  };
  ForEachPixelOf<kSide>(reduction, channel, [&](const uint8_t* pixel) TENON_INLINE {
    part += WidenForPairing(LoadUpTo(pixel, left) ^ format.flip);
    if (++terms % (INT16_MAX / UINT8_MAX) == 0) {
      add_part();
    }
  });
  add_part();
  return Scale(sums, 1);
}

/// Stores `reduce(window, channel, left)` for all windows and channels.
[[gnu::always_inline]] inline void ForEachWindowOfBytes(WindowReduction window,
                                                        const auto& reduce) {
  for (; window.windows > 0; --window.windows) {
    auto* output = static_cast<uint8_t*>(window.output);
    if (window.channels < kByteLanes) {
      StoreUpTo(output, reduce(window, 0, window.channels), window.channels);
    } else {
      for (int64_t next = 0; next < window.channels; next += kByteLanes) {
        // The last vector may repeat some channels.
        const int64_t channel = Least(next, window.channels - kByteLanes);
        Store(output + channel, reduce(window, channel, kByteLanes));
      }
    }
    window.input = static_cast<const uint8_t*>(window.input) + window.input_step;
    window.output = output + window.output_step;
  }
}

/// A kernel may not call `IsSum`, which is inline outside its set's namespace.
inline bool Sums(const WindowReduction& reduction) {
  return reduction.function == ops::ReduceFunction::Sum ||
         reduction.function == ops::ReduceFunction::Mean;
}

template <int kSide>
[[gnu::flatten]] void ReduceByteWindows(const WindowReduction& all, const ByteFormat format,
                                        float scale, const Narrower narrow) {
  if (Sums(all)) {
    return ForEachWindowOfBytes(
        all, [=](const WindowReduction& window, int64_t channel, int64_t left) TENON_INLINE {
          const Halves<Floats> sums = SumBytes<kSide>(window, format, channel, left);
          return narrow({sums.low * scale, sums.high * scale});
        });
  }
  ForEachWindowOfBytes(
      all,
      [order = OrderOf(all, format)](const WindowReduction& window, int64_t channel, int64_t left)
          TENON_INLINE { return FindExtremeBytes<kSide>(window, order, channel, left); });
}

/// Windows of consecutive bytes, a vector of them at a time. `add` takes a run's bytes, xored with
/// `order`, into its total, and `center` makes centered values of what the runs come to.
void ReduceByteRuns(const WindowReduction all, uint8_t order, float scale, const Narrower narrow,
                    const auto& add, const auto& combine, const auto& center) {
  const auto* input = static_cast<const uint8_t*>(all.input);
  const Shorts in_run = ShortLaneNumbers() <= SplatShorts((all.columns - 1) % kByteLanes);
  const auto total = [&](int64_t start, int64_t length, int64_t readable) TENON_INLINE {
    Ints so_far{};
    int64_t at = 0;
    for (; at + kByteLanes < length; at += kByteLanes) {
      AllowStopAt(at);
      so_far = add(so_far, Widen(Load<Bytes>(input + start + at) ^ order));
    }
    return add(so_far, Widen(LoadUpTo(input + start + at, readable - at) ^ order) & in_run);
  };
  const Runs runs{all.windows, all.columns, all.input_step};
  for (int64_t first = 0; first < runs.count; first += kByteLanes) {
    Floats steps[2];
    for (int half = 0; half < 2; ++half) {
      const Ints totals = CombineRuns<kByteLanes>(runs, first + half * kLanes, total, combine);
      steps[half] = ToFloats(center(totals)) * scale;
    }
    StoreUpTo(static_cast<uint8_t*>(all.output) + first, narrow({steps[0], steps[1]}),
              runs.count - first);
  }
}

[[gnu::flatten]] inline void SumByteRuns(const WindowReduction& all, const ByteFormat format,
                                         float scale, const Narrower& narrow) {
  const auto add = [](Ints sums, Shorts x) {
    return AddPairProducts(sums, reinterpret_cast<Ints>(x), SplatInts(0x00010001));
  };
  const auto offset = static_cast<int32_t>(all.columns * format.offset);
  ReduceByteRuns(
      all, format.flip, scale, narrow, add, [](Ints a, Ints b) { return a + b; },
      [=](Ints sums) { return sums - offset; });
}

/// Each half of a lane holds the largest byte that has come its way.
[[gnu::flatten]] inline void FindExtremesOfByteRuns(const WindowReduction& all,
                                                    const ByteFormat format, float scale,
                                                    const Narrower& narrow) {
  const uint8_t complement = OrderOf(all, format) ^ format.flip;
  const auto larger = [](auto a, auto b) { return LargerShorts(a, reinterpret_cast<Ints>(b)); };
  ReduceByteRuns(all, OrderOf(all, format), scale, narrow, larger, larger,
                 [=](Ints best) { return (LargerHalves(best) ^ complement) - format.offset; });
}

inline void ReduceBytes(const WindowReduction& all, const ByteFormat& format, float scale,
                        const Narrowing& narrowing) {
  const Narrower narrow(narrowing);
  if (IsOneRun(all) && all.output_step == 1 && all.columns <= kMostSummedBytes) {
    return (Sums(all) ? SumByteRuns : FindExtremesOfByteRuns)(all, format, scale, narrow);
  }
  (IsSquare(all, 2)   ? ReduceByteWindows<2>
   : IsSquare(all, 3) ? ReduceByteWindows<3>
                      : ReduceByteWindows<0>)(all, format, scale, narrow);
}

}  // namespace tenon::cpu::TENON_ISA

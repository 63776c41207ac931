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

inline Halves<Floats> ReduceByteChannels(const WindowReduction& reduction, const ByteFormat& format,
                                         int64_t channel) {
  const Widener widen(format);
  const int64_t left = reduction.channels - channel;
  const bool is_minimum = reduction.function == ops::ReduceFunction::Minimum;
  if (is_minimum || reduction.function == ops::ReduceFunction::Maximum) {
    if (PixelsOf(reduction) == 0) {
      const Floats nothing = Splat(is_minimum ? kInfinity : -kInfinity);
      return {nothing, nothing};
    }
    // Complementing the bytes turns their minimum into a maximum.
    const Bytes flip = format.flip + Bytes{};
    const Bytes order = is_minimum ? ~flip : flip;
    Bytes best{};
    ForEachPixel(reduction, channel, [&](const uint8_t* pixel) {
      best = MaxBytes(best, LoadUpTo(pixel, left) ^ order);
    });
    return Scale(widen.ToInts(best ^ order), 1);
  }
  if (left == 1 || PixelsOf(reduction) > kMostSummedBytes) {
    return SumBytesApart(reduction, format, channel);
  }
  Halves<Ints> sums{};
  ForEachPixel(reduction, channel, [&](const uint8_t* pixel) {
    const Halves<Ints> values = widen.ToInts(LoadUpTo(pixel, left));
    sums.low += values.low;
    sums.high += values.high;
  });
  return Scale(sums, 1);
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
  const uint8_t complement = all.function == ops::ReduceFunction::Minimum ? 0xFF : 0;
  const auto larger = [](auto a, auto b) { return LargerShorts(a, reinterpret_cast<Ints>(b)); };
  ReduceByteRuns(all, format.flip ^ complement, scale, narrow, larger, larger,
                 [=](Ints best) { return (LargerHalves(best) ^ complement) - format.offset; });
}

[[gnu::flatten]] inline void ReduceBytes(const WindowReduction& all, const ByteFormat& format,
                                         float scale, const Narrowing& narrowing) {
  const Narrower narrow(narrowing);
  if (IsOneRun(all) && all.output_step == 1 && all.columns <= kMostSummedBytes) {
    const bool sums =
        all.function == ops::ReduceFunction::Sum || all.function == ops::ReduceFunction::Mean;
    return (sums ? SumByteRuns : FindExtremesOfByteRuns)(all, format, scale, narrow);
  }
  for (WindowReduction reduction = all; reduction.windows > 0; --reduction.windows) {
    auto* output = static_cast<uint8_t*>(reduction.output);
    for (int64_t channel = 0; channel < reduction.channels; channel += kByteLanes) {
      const Halves<Floats> reduced = ReduceByteChannels(reduction, format, channel);
      StoreUpTo(output + channel, narrow({reduced.low * scale, reduced.high * scale}),
                reduction.channels - channel);
    }
    reduction.input = static_cast<const uint8_t*>(reduction.input) + reduction.input_step;
    reduction.output = output + reduction.output_step;
  }
}

}  // namespace tenon::cpu::TENON_ISA

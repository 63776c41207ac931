// The arithmetic of the exact 8-bit depthwise convolution on Arm. One instruction widens an input
// and takes off its zero point, and `smlal` multiplies it by each tap that it lies under.
#pragma once

#include "cpu/kernels/depthwise/sliding_depthwise.h"
#include "cpu/kernels/rows/byte_rows.h"

namespace tenon::cpu::neon {

/// float_depthwise.h says what each member is for.
class ByteTaps {
 public:
  using Element = uint8_t;
  using Factor = Shorts;
  using Sum = Halves<Ints>;
  static constexpr int kChannels = kByteLanes;

  ByteTaps() = default;
  explicit ByteTaps(const Destination& to)
      : flip_(vdup_n_u8(to.integers->input.flip)),
        offset_(vdup_n_u8(to.integers->input.offset)),
        bias_(to.bias),
        scales_(to.factors),
        narrow_(to.integers->sums) {}

  static int16_t WeightAt(const WeightMatrix& weights, int64_t channel, int64_t index) {
    const ByteFormat format = weights.formats[channel];
    return (static_cast<const uint8_t*>(weights.data)[index] ^ format.flip) - format.offset;
  }

  template <int kPixels>
  [[gnu::always_inline]] void Begin(Sum (&sums)[kPixels], int64_t channel, int64_t lanes) const {
    const Sum bias = LoadHalves<Ints>(bias_, channel, lanes);
    TENON_UNROLL
    for (Sum& sum : sums) {
      sum = bias;
    }
  }

  [[gnu::always_inline]] Factor Read(const uint8_t* pixel, int64_t lanes) const {
    return vreinterpretq_s16_u16(vsubl_u8(LoadUpTo(pixel, lanes) ^ flip_, offset_));
  }

  [[gnu::always_inline]] static void Add(Sum& sum, Factor input, Factor weight) {
    asm volatile("smlal %0.4s, %1.4h, %2.4h" : "+w"(sum.low) : "w"(input), "w"(weight));
    asm volatile("smlal2 %0.4s, %1.8h, %2.8h" : "+w"(sum.high) : "w"(input), "w"(weight));
  }

  template <int kPixels>
  [[gnu::always_inline]] auto Finish(Sum (& /*sums*/)[kPixels], int64_t channel,
                                     int64_t lanes) const {
    return [scales = LoadHalves<Floats>(scales_, channel, lanes),
            narrow = narrow_](const Sum& sum) { return narrow(Scale(sum, scales)); };
  }

  static void FinishApart(const Destination& /*to*/, int64_t /*pixels*/, int64_t /*first*/,
                          int64_t /*end*/) {}

 private:
  Bytes flip_{};
  Bytes offset_{};
  const void* bias_ = nullptr;
  const float* scales_ = nullptr;
  Narrower narrow_{Narrowing{}};
};

}  // namespace tenon::cpu::neon

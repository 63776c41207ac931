// The 8-bit GEMM on plain ARMv8.0. `smull` and `smlal2` multiply sixteen pairs of bytes into eight
// 16-bit lanes, and `sadalp` adds neighbouring lanes to the sums.
//
// No input is broadcast. A row's sixteen bytes are eight pairs, and in step s lane j takes pairs
// j ^ s and 4 + (j ^ s), which one reversal provides. The weights are packed to match.
//
// Two products of -128 and -128 would overflow a lane. So the second input is complemented and its
// product subtracted: -(~x) w is x w + w, and the sums start lower by those weights.
#pragma once

#include "cpu/kernels/products/byte_gemm.h"

namespace tenon::cpu::neon {

/// Reverses runs of pairs so that pair j takes the place of pair j ^ `kStep`.
template <int kStep>
[[gnu::always_inline]] inline Shorts ExchangePairs(Shorts pairs) {
  if constexpr (kStep == 1) {
    return vrev32q_s16(pairs);
  } else if constexpr (kStep == 2) {
    return vreinterpretq_s16_s32(vrev64q_s32(vreinterpretq_s32_s16(pairs)));
  } else if constexpr (kStep == 3) {
    return vrev64q_s16(pairs);
  } else {
    return pairs;
  }
}

/// Each instruction goes over all the sums before the next, which a core that runs in order needs.
template <int kRows, int kVectors>
[[gnu::always_inline]] inline void AddLongProducts(const Shorts (&inputs)[kRows],
                                                   const Ints (&weights)[kVectors],
                                                   Ints (*sums)[kVectors]) {
  Shorts products[kRows * kVectors];
  TENON_UNROLL
  for (int at = 0; at < kRows * kVectors; ++at) {
    asm volatile("smull %0.8h, %1.8b, %2.8b"
                 : "=w"(products[at])
                 : "w"(inputs[at / kVectors]), "w"(weights[at % kVectors]));
  }
  TENON_UNROLL
  for (int at = 0; at < kRows * kVectors; ++at) {
    asm volatile("smlsl2 %0.8h, %1.16b, %2.16b"
                 : "+w"(products[at])
                 : "w"(inputs[at / kVectors]), "w"(weights[at % kVectors]));
  }
  TENON_UNROLL
  for (int at = 0; at < kRows * kVectors; ++at) {
    asm volatile("sadalp %0.4s, %1.8h"
                 : "+w"(sums[at / kVectors][at % kVectors])
                 : "w"(products[at]));
  }
}

struct LongMethod {
  /// Twelve sums and a turn's eight vectors of weights leave room for two rows' products.
  static constexpr int kRows = 6;
  static constexpr int kGranule = kByteTurn;
  static constexpr bool kPairsRows = false;
  static constexpr bool kSignedInputs = true;

  /// A turn's weights become [steps][vectors][halves][lanes][2].
  static void Arrange(uint8_t* weights, int64_t depth, Wrapping (&start)[2]) {
    uint8_t order[4][sizeof(Ints)];
    for (int at = 0; at < int{sizeof(order)}; ++at) {
      const int lane = at % 8 / 2;
      const int pair = at % 16 / 8 * 4 + (lane ^ at / 16);
      order[at / 16][at % 16] = pair / 2 * sizeof(Ints) + 4 * lane + pair % 2 * 2 + at % 2;
    }
    for (; depth > 0; depth -= kByteTurn, weights += kByteTurn * kPanelWidth) {
      for (int v = 0; v < 2; ++v) {
        uint8_t* const first = weights + v * sizeof(Ints);
        const uint8x16x4_t quads{{vld1q_u8(first), vld1q_u8(first + kQuadBytes),
                                  vld1q_u8(first + 2 * kQuadBytes),
                                  vld1q_u8(first + 3 * kQuadBytes)}};
        const int16x8_t seconds = vpadalq_s8(vpaddlq_s8(vreinterpretq_s8_u8(quads.val[2])),
                                             vreinterpretq_s8_u8(quads.val[3]));
        start[v] -= vreinterpretq_u32_s32(vpaddlq_s16(seconds));
        for (int step = 0; step < 4; ++step) {
          vst1q_u8(first + step * kQuadBytes, vqtbl4q_u8(quads, vld1q_u8(order[step])));
        }
      }
    }
  }

  template <int kStep, int kCount, int kVectors>
  [[gnu::always_inline]] static void Step(const Shorts (&rows)[kCount],
                                          const Ints (&panel)[4][kVectors],
                                          Ints (*sums)[kVectors]) {
    Shorts exchanged[kCount];
    TENON_UNROLL
    for (int r = 0; r < kCount; ++r) {
      exchanged[r] = ExchangePairs<kStep>(rows[r]);
    }
    AddLongProducts(exchanged, panel[kStep], sums);
  }

  /// Takes `kLeft` rows, two at a time.
  template <int kLeft, int kVectors>
  [[gnu::always_inline]] static void Turn(const uint8_t* const* inputs, int64_t k,
                                          const Ints (&panel)[4][kVectors],
                                          Ints (*sums)[kVectors]) {
    constexpr int kCount = Least(kLeft, 2);
    Shorts rows[kCount];
    TENON_UNROLL
    for (int r = 0; r < kCount; ++r) {
      rows[r] = Load<Shorts>(inputs[r] + k) ^ Shorts { 0, 0, 0, 0, -1, -1, -1, -1 };
    }
    Step<0>(rows, panel, sums);
    Step<1>(rows, panel, sums);
    Step<2>(rows, panel, sums);
    Step<3>(rows, panel, sums);
    if constexpr (kLeft > kCount) {
      Turn<kLeft - kCount>(inputs + kCount, k, panel, sums + kCount);
    }
  }

  template <bool kInWindows, int kHeight, int kVectors>
  [[gnu::always_inline]] static void Accumulate(BytePass& pass,
                                                const uint8_t* const (&inputs)[kHeight],
                                                Ints (&sums)[kHeight][kVectors]) {
    const auto turn = [&](int64_t k, const uint8_t* weights) __attribute__((always_inline)) {
      Ints panel[4][kVectors];
      LoadSteps(weights, panel);
      Turn<kHeight>(inputs, k, panel, sums);
    };
    AlongDepth<kGranule, kInWindows>(pass, turn, turn);
  }
};

}  // namespace tenon::cpu::neon

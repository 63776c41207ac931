// The 8-bit kernels of the x86 processors that have VNNI, at either width.
#pragma once

#include "cpu/kernels/peaks.h"
#include "cpu/kernels/products/byte_gemm.h"
#include "cpu/kernels/products/byte_vector.h"
#include "cpu/kernels/products/wide_products.h"
#include "cpu/kernels/products/window_gemm.h"

namespace tenon::cpu::TENON_ISA {

/// Each quad of inputs is broadcast, and `vpdpbusd` multiplies it by a vector of quads.
struct VnniMethod {
  static constexpr int kRows = kTileRows;
  static constexpr int kGranule = 4;
  static constexpr bool kPairsRows = false;
  static constexpr bool kSignedInputs = false;

  static void Arrange(uint8_t* /*weights*/, int64_t /*depth*/, Wrapping (& /*start*/)[2]) {}

  template <int kHeight, int kVectors>
  [[gnu::always_inline]] static void Step(const uint8_t* const (&inputs)[kHeight], int64_t k,
                                          const uint8_t* weights, Ints (&sums)[kHeight][kVectors]) {
    Ints panel[kVectors];
    LoadVectors(weights, panel);
    TENON_UNROLL
    for (int r = 0; r < kHeight; ++r) {
      const Ints input = SplatInts(Load<int32_t>(inputs[r] + k));
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        AddByteProducts(sums[r][v], input, panel[v]);
      }
    }
  }

  /// A tile with too few sums to hide the multiplier's latency has several sets of them.
  template <bool kInWindows, int kHeight, int kVectors>
  [[gnu::always_inline]] static void Accumulate(BytePass& pass,
                                                const uint8_t* const (&inputs)[kHeight],
                                                Ints (&sums)[kHeight][kVectors]) {
    constexpr int kSums = kHeight * kVectors;
    constexpr int kSets = kSums <= 2 ? 4 : kSums <= 4 ? 2 : 1;
    Ints more[kSets][kHeight][kVectors] = {};
    const auto turn = [&](int64_t k, const uint8_t* weights) __attribute__((always_inline)) {
      TENON_UNROLL
      for (int quad = 0; quad < kByteTurn / 4; ++quad) {
        Step(inputs, k + 4 * quad, weights + quad * kQuadBytes,
             quad % kSets == 0 ? sums : more[quad % kSets]);
      }
    };
    const auto step = [&](int64_t k, const uint8_t* weights)
                          __attribute__((always_inline)) { Step(inputs, k, weights, sums); };
    AlongDepth<kGranule, kInWindows, (kHeight > 1)>(pass, turn, step);
    TENON_UNROLL
    for (int at = kSums; at < kSets * kSums; ++at) {
      Ints& sum = sums[at % kSums / kVectors][at % kVectors];
      const Ints part = more[at / kSums][at % kSums / kVectors][at % kVectors];
      sum = reinterpret_cast<Ints>(reinterpret_cast<Wrapping>(sum) +
                                   reinterpret_cast<Wrapping>(part));
    }
  }
};

/// Winograd's products of 16 bits would take as long as the direct ones of 8.
inline KernelTable WithVnni(KernelTable table) {
  table.integer_gemm = WithByteVectors<ByteGemm<VnniMethod>>::kKernel;
  table.integer_windows = WindowGemm<ByteGemm<VnniMethod>>::kKernel;
  table.integer_winograd = {};
  table.wide_gemm = kWideGemm<1>;
  table.short_weight_gemm = kWideGemm<2>;
  table.spin_bytes = [](int64_t turns) {
    return SpinMultipliers<Ints>(turns, 4 * kLanes,
                                 [](Ints& sum, Ints a, Ints b) { AddByteProducts(sum, a, b); });
  };
  return table;
}

}  // namespace tenon::cpu::TENON_ISA

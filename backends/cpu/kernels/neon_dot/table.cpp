// The 8-bit kernels with Arm's dot product. In the GEMM, one lane of a row's four quads multiplies
// a vector of quads.
#include "cpu/kernels/depthwise/quad_depthwise.h"
#include "cpu/kernels/neon/byte_windows.h"
#include "cpu/kernels/peaks.h"

namespace tenon::cpu::neon_dot {
namespace {

template <int kLane>
[[gnu::always_inline]] inline void AddDots(Ints& sum, Ints inputs, Ints weights) {
  asm volatile("sdot %0.4s, %2.16b, %1.4b[%3]" : "+w"(sum) : "w"(inputs), "w"(weights), "i"(kLane));
}

struct DotMethod {
  static constexpr int kRows = kTileRows;
  static constexpr int kGranule = 4;
  static constexpr bool kPairsRows = false;
  static constexpr bool kSignedInputs = true;

  static void Arrange(uint8_t* /*weights*/, int64_t /*depth*/, Wrapping (& /*start*/)[2]) {}

  static Halves<Ints> Interleave(Bytes a, Bytes b, Bytes c, Bytes d) {
    const auto pair = [](Bytes even, Bytes odd) {
      Shorts pairs;
      asm("zip1 %0.16b, %1.16b, %2.16b" : "=w"(pairs) : "w"(even), "w"(odd));
      return pairs;
    };
    return {PairLow(pair(a, b), pair(c, d)), PairHigh(pair(a, b), pair(c, d))};
  }

  [[gnu::always_inline]] static void AddProducts(Ints& sum, Ints inputs, Ints weights) {
    asm volatile("sdot %0.4s, %1.16b, %2.16b" : "+w"(sum) : "w"(inputs), "w"(weights));
  }

  template <int kLane, int kHeight, int kVectors>
  [[gnu::always_inline]] static void Step(const Ints (&rows)[kHeight], const uint8_t* weights,
                                          Ints (&sums)[kHeight][kVectors]) {
    Ints panel[kVectors];
    LoadVectors(weights + kLane * kQuadBytes, panel);
    ForEachSum(sums, [&](Ints& sum, int r, int v) { AddDots<kLane>(sum, rows[r], panel[v]); });
  }

  template <bool kInWindows, int kHeight, int kVectors>
  [[gnu::always_inline]] static void Accumulate(BytePass& pass,
                                                const uint8_t* const (&inputs)[kHeight],
                                                Ints (&sums)[kHeight][kVectors]) {
    const auto turn = [&](int64_t k, const uint8_t* weights) __attribute__((always_inline)) {
      Ints rows[kHeight];
      TENON_UNROLL
      for (int r = 0; r < kHeight; ++r) {
        rows[r] = Load<Ints>(inputs[r] + k);
      }
      Step<0>(rows, weights, sums);
      Step<1>(rows, weights, sums);
      Step<2>(rows, weights, sums);
      Step<3>(rows, weights, sums);
    };
    const auto step = [&](int64_t k, const uint8_t* weights) __attribute__((always_inline)) {
      Ints rows[kHeight];
      TENON_UNROLL
      for (int r = 0; r < kHeight; ++r) {
        rows[r] = InFirstLane(Load<int32_t>(inputs[r] + k));
      }
      Step<0>(rows, weights, sums);
    };
    AlongDepth<kGranule, kInWindows>(pass, turn, step);
  }
};

int64_t SpinDots(int64_t turns) {
  return SpinMultipliers<Ints>(turns, 16, [](Ints& sum, Ints a, Ints b) { AddDots<0>(sum, a, b); });
}

}  // namespace

const KernelTable& Kernels() {
  static const KernelTable kTable = [] {
    KernelTable table = neon::Kernels();
    table.integer_gemm = ByteGemm<DotMethod>::kKernel;
    table.integer_windows = ByteWindows<DotMethod>::Kernel();
    table.integer_depthwise = QuadDepthwise<DotMethod>::kKernel;
    table.spin_bytes = SpinDots;
    return table;
  }();
  return kTable;
}

}  // namespace tenon::cpu::neon_dot

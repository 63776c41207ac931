// The 8-bit GEMM with Arm's matrix instruction, which multiplies two rows of eight bytes by two
// columns of eight into a square of four sums.
#include "cpu/kernels/neon/byte_windows.h"
#include "cpu/kernels/peaks.h"

namespace tenon::cpu::neon_i8mm {
namespace {

[[gnu::always_inline]] inline void AddSquare(Ints& sums, Ints rows, Ints columns) {
  asm volatile("smmla %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(rows), "w"(columns));
}

/// Turns two rows of four sums into two squares, and two squares into two rows.
[[gnu::always_inline]] inline Halves<Ints> ExchangeHalves(Ints a, Ints b) {
  const int64x2_t first = vreinterpretq_s64_s32(a);
  const int64x2_t second = vreinterpretq_s64_s32(b);
  return {vreinterpretq_s32_s64(vzip1q_s64(first, second)),
          vreinterpretq_s32_s64(vzip2q_s64(first, second))};
}

/// Eight bytes of each.
[[gnu::always_inline]] inline Ints JoinRows(const uint8_t* first, const uint8_t* second) {
  return vreinterpretq_s32_u8(vcombine_u8(vld1_u8(first), vld1_u8(second)));
}

struct MatrixMethod {
  static constexpr int kRows = kTileRows;
  static constexpr int kGranule = 8;
  static constexpr bool kPairsRows = true;
  static constexpr bool kSignedInputs = true;

  /// Two quads become [vectors][columns][8].
  static void Arrange(uint8_t* weights, int64_t depth, Wrapping (& /*start*/)[2]) {
    for (; depth > 0; depth -= kGranule, weights += kGranule * kPanelWidth) {
      Ints quads[2][2];
      LoadSteps(weights, quads);
      for (int v = 0; v < 2; ++v) {
        Store(weights + v * kQuadBytes, vzip1q_s32(quads[0][v], quads[1][v]));
        Store(weights + v * kQuadBytes + sizeof(Ints), vzip2q_s32(quads[0][v], quads[1][v]));
      }
    }
  }

  /// An odd row at the end is paired with itself.
  template <bool kInWindows, int kHeight, int kVectors>
  [[gnu::always_inline]] static void Accumulate(BytePass& pass,
                                                const uint8_t* const (&inputs)[kHeight],
                                                Ints (&sums)[kHeight][kVectors]) {
    constexpr int kPairs = DivideRoundingUp(kHeight, 2);
    Halves<Ints> squares[kPairs][kVectors];
    const auto each = [](const auto& visit) __attribute__((always_inline)) {
      TENON_UNROLL
      for (int at = 0; at < kPairs * kVectors; ++at) {
        visit(at / kVectors, Least(at / kVectors * 2 + 1, kHeight - 1), at % kVectors);
      }
    };
    each([&](int pair, int second, int v) {
      squares[pair][v] = ExchangeHalves(sums[2 * pair][v], sums[second][v]);
    });
    const auto step = [&](int64_t k, const uint8_t* weights) __attribute__((always_inline)) {
      Ints columns[kVectors][2];
      LoadSteps(weights, columns);
      TENON_UNROLL
      for (int pair = 0; pair < kPairs; ++pair) {
        const Ints rows = kInWindows ? JoinRows(inputs[2 * pair] + k,
                                                inputs[Least(2 * pair + 1, kHeight - 1)] + k)
                                     : Load<Ints>(inputs[2 * pair] + 2 * k);
        TENON_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          AddSquare(squares[pair][v].low, rows, columns[v][0]);
          AddSquare(squares[pair][v].high, rows, columns[v][1]);
        }
      }
    };
    const auto turn = [&](int64_t k, const uint8_t* weights) __attribute__((always_inline)) {
      step(k, weights);
      step(k + kGranule, weights + kGranule * kPanelWidth);
    };
    AlongDepth<kGranule, kInWindows>(pass, turn, step);
    each([&](int pair, int second, int v) {
      const Halves<Ints> rows = ExchangeHalves(squares[pair][v].low, squares[pair][v].high);
      sums[second][v] = rows.high;
      sums[2 * pair][v] = rows.low;
    });
  }
};

/// Windows are paired anew for each panel, so with more columns a copy that is paired once is
/// quicker.
constexpr int64_t kMostWindowColumns = 32;

int64_t SpinSquares(int64_t turns) {
  return SpinMultipliers<Ints>(turns, 32, [](Ints& sum, Ints a, Ints b) { AddSquare(sum, a, b); });
}

}  // namespace

const KernelTable& Kernels() {
  static const KernelTable kTable = [] {
    KernelTable table = neon_dot::Kernels();
    table.integer_gemm = ByteGemm<MatrixMethod>::kKernel;
    table.integer_windows = ByteWindows<MatrixMethod>::Kernel(kMostWindowColumns);
    table.spin_bytes = SpinSquares;
    return table;
  }();
  return kTable;
}

}  // namespace tenon::cpu::neon_i8mm

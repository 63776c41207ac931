// One row times the weights of byte_gemm.h, for the sets that have VNNI. Such a product is short,
// so it takes several panels at once and prepares nothing for tiles.
#pragma once

#include "cpu/kernels/products/byte_gemm.h"
#include "cpu/kernels/products/four_narrower.h"

namespace tenon::cpu::TENON_ISA {

/// `General` is the `ByteGemm` that packs the weights, and takes other blocks.
template <class General>
class WithByteVectors {
 public:
  static void Run(const GemmBlock& block) {
    const Destination& to = block.destination;
    if (block.rows != 1 || to.integers->result_size != 1 || to.residual != nullptr ||
        Load<bool>(block.weights)) {
      return General::Run(block);
    }
    GatherByteRows<4>(block, to.integers->input.flip, reinterpret_cast<uint8_t*>(block.scratch));
    for (int64_t column = block.first_column; column < block.end_column;) {
      const int64_t panels = DivideRoundingUp(block.end_column - column, kPanelWidth);
      column = panels >= 4   ? MultiplyPanels<4>(block, column)
               : panels >= 2 ? MultiplyPanels<2>(block, column)
                             : MultiplyPanels<1>(block, column);
    }
  }

  static constexpr GemmKernel kKernel = [] {
    GemmKernel kernel = General::kKernel;
    kernel.run = Run;
    return kernel;
  }();

 private:
  /// Enough to hide the multiplier's latency. Fewer vectors have several sets of sums.
  static constexpr int kSums = 8;

  /// Returns the column after them.
  template <int kPanels>
  [[gnu::noinline, gnu::flatten]] static int64_t MultiplyPanels(const GemmBlock& block,
                                                                int64_t column) {
    constexpr int kVectors = 2 * kPanels;
    const Destination& to = block.destination;
    const int64_t depth = block.segments * block.segment_depth;
    const int64_t panel_bytes =
        General::PackedBytes(kPanelWidth, depth) - General::PackedBytes(0, depth);
    const std::byte* panels = block.weights + General::PackedBytes(column, depth);
    Wrapping sums[kSums];
    TENON_UNROLL
    for (Wrapping& sum : sums) {
      sum = Wrapping{};
    }
    Accumulate<kVectors>(block.scratch, DivideRoundingUp(depth, 4),
                         panels + sizeof(BytePanelHeader), panel_bytes, sums);
    const auto zero_point = static_cast<uint32_t>(to.integers->input.offset);
    Floats steps[kVectors];
    TENON_UNROLL
    for (int panel = 0; panel < kPanels; ++panel) {
      const auto* header = reinterpret_cast<const BytePanelHeader*>(panels + panel * panel_bytes);
      const int64_t first = column + panel * kPanelWidth;
      const int64_t count = panel + 1 < kPanels ? kPanelWidth : block.end_column - first;
      const auto bias = LoadHalves<Wrapping>(to.bias, first, count);
      const auto scales = LoadHalves<Floats>(to.factors, first, count);
      const auto scale = [&](int half, Wrapping start, Floats factors) {
        const Wrapping sum =
            start - header->centered_sums[half] * zero_point + sums[2 * panel + half];
        steps[2 * panel + half] = ToFloats(reinterpret_cast<Ints>(sum)) * factors;
      };
      scale(0, bias.low, scales.low);
      scale(1, bias.high, scales.high);
    }
    const FourNarrower narrow(to.integers->sums);
    TENON_UNROLL
    for (int v = 0; v < kVectors; v += 4) {
      const FullBytes bytes = InVectorOrder(
          narrow({steps[v], steps[v + 1], steps[(v + 2) % kVectors], steps[(v + 3) % kVectors]}));
      const int64_t first = column + v * kLanes;
      StoreUpTo(static_cast<uint8_t*>(to.output) + first, bytes, block.end_column - first);
    }
    return column + kPanels * kPanelWidth;
  }

  /// The first `kVectors` sums get the totals.
  template <int kVectors>
  [[gnu::always_inline]] static void Accumulate(const std::byte* row, int64_t quads,
                                                const std::byte* weights, int64_t panel_bytes,
                                                Wrapping (&sums)[kSums]) {
    constexpr int kSets = kSums / kVectors;
    const auto step = [&](int set) {
      const Ints input = SplatInts(Load<int32_t>(row));
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        auto sum = reinterpret_cast<Ints>(sums[set * kVectors + v]);
        AddByteProducts(sum, input,
                        Load<Ints>(weights + v / 2 * panel_bytes + v % 2 * sizeof(Ints)));
        sums[set * kVectors + v] = reinterpret_cast<Wrapping>(sum);
      }
      row += 4;
      weights = Opaque(weights + kQuadBytes);
    };
    for (; quads >= kSets; quads -= kSets) {
      TENON_UNROLL
      for (int set = 0; set < kSets; ++set) {
        step(set);
      }
    }
    for (; kSets > 1 && quads > 0; --quads) {
      step(0);
    }
    TENON_UNROLL
    for (int at = kVectors; at < kSums; ++at) {
      sums[at % kVectors] += sums[at];
    }
  }
};

}  // namespace tenon::cpu::TENON_ISA

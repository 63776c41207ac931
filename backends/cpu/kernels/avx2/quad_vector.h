// The quad GEMM for one row, under weights without a zero point. The row becomes a list of steps,
// in which a risky quad has two and a quad of zeros none. Several panels then take each step
// together.
#pragma once

#include "cpu/kernels/avx2/quad_packing.h"

namespace tenon::cpu::avx2 {

struct QuadStep {
  uint32_t inputs;
  uint32_t quad;
};

/// The row comes first, and then the steps.
inline int64_t QuadVectorScratchBytes(int64_t depth) {
  return DivideRoundingUp(depth, 4) * (sizeof(uint32_t) + 2 * sizeof(QuadStep));
}

/// Returns the list's end.
inline QuadStep* ListQuadSteps(const uint32_t* row, int64_t quads, QuadStep* steps) {
  for (uint32_t quad = 0; quad < quads; ++quad) {
    const uint32_t inputs = PairOrder::Of(row[quad]);
    // A pair's sum, plus 255, reaches bit 9 if it is above 256.
    const uint32_t sums = (inputs & kFirstOfPairs) + (inputs >> 8 & kFirstOfPairs) + kFirstOfPairs;
    const bool is_risky = (sums & 0x02000200U) != 0;
    const uint32_t second = inputs & ~kFirstOfPairs;
    *steps = {is_risky ? inputs - second : inputs, quad};
    steps += inputs != 0 ? 1 : 0;
    *steps = {second, quad};
    steps += is_risky ? 1 : 0;
  }
  return steps;
}

template <int kPanels>
void MultiplyQuadSteps(const GemmBlock& block, const QuadStep* step, const QuadStep* end,
                       int64_t column) {
  const Destination& to = block.destination;
  const int64_t depth = block.segments * block.segment_depth;
  const int64_t panel_bytes = PairPanelBytes(depth);
  const uint8_t* weights = QuadPanel(block.weights, depth, column).weights;
  Ints sums[kPanels][2] = {};
  for (; step != end; ++step) {
    const Ints inputs = SplatInts(static_cast<int32_t>(step->inputs));
    TENON_UNROLL
    for (int panel = 0; panel < kPanels; ++panel) {
      const uint8_t* quad = weights + panel * panel_bytes + step->quad * kQuadBytes;
      sums[panel][0] = AddQuadProducts(sums[panel][0], inputs, Load<Ints>(quad));
      sums[panel][1] = AddQuadProducts(sums[panel][1], inputs, Load<Ints>(quad + sizeof(Ints)));
    }
  }
  TENON_UNROLL
  for (int panel = 0; panel < kPanels; ++panel, column += kPanelWidth) {
    const int64_t columns = Least(kPanelWidth, block.end_column - column);
    int32_t totals[kPanelWidth];
    QuadPanel(block.weights, depth, column)
        .Begin(to, column, columns, to.integers->input.offset, 0, totals);
    Store(totals, Load<Wrapping>(totals) + reinterpret_cast<Wrapping>(sums[panel][0]));
    Store(totals + kLanes,
          Load<Wrapping>(totals + kLanes) + reinterpret_cast<Wrapping>(sums[panel][1]));
    FinishSums({totals, to, column, columns}, 0, 1);
  }
}

inline void MultiplyQuadVector(const GemmBlock& block) {
  constexpr int kPanels = 4;
  const int64_t quads = DivideRoundingUp(block.segments * block.segment_depth, 4);
  auto* row = reinterpret_cast<uint32_t*>(block.scratch);
  auto* steps = reinterpret_cast<QuadStep*>(row + quads);
  GatherByteRows<4>(block, block.destination.integers->input.flip, reinterpret_cast<uint8_t*>(row));
  const QuadStep* end = ListQuadSteps(row, quads, steps);
  int64_t column = block.first_column;
  for (; column + (kPanels - 1) * kPanelWidth < block.end_column; column += kPanels * kPanelWidth) {
    MultiplyQuadSteps<kPanels>(block, steps, end, column);
  }
  for (; column < block.end_column; column += kPanelWidth) {
    MultiplyQuadSteps<1>(block, steps, end, column);
  }
}

}  // namespace tenon::cpu::avx2

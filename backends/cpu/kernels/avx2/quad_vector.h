// The quad GEMM for one row, under weights without a zero point. The row becomes a list of steps,
// in which a risky quad has two and a quad of zeros none. Several panels then take each step
// together.
#pragma once

#include "cpu/kernels/avx2/quad_inputs.h"

namespace tenon::cpu::avx2 {

/// For each step, four inputs and the bytes to their weights in a panel.
struct QuadSteps {
  int32_t* inputs;
  int32_t* places;
  int64_t count = 0;
};

/// The room for the row, and for each list: two steps for each quad, in whole vectors.
inline int64_t QuadListWords(int64_t depth) {
  return 2 * (DivideRoundingUp(depth, sizeof(Ints)) + 1) * kLanes;
}

inline int64_t QuadVectorScratchBytes(int64_t depth) {
  return 3 * QuadListWords(depth) * sizeof(int32_t);
}

/// For each mask, the numbers of its lanes: four bits each, from the lowest.
inline constexpr auto kLanesOfMask = [] {
  struct {
    uint32_t of[1 << kLanes];
  } lanes{};
  for (unsigned mask = 0; mask < 1 << kLanes; ++mask) {
    for (unsigned lane = kLanes; lane-- > 0;) {
      lanes.of[mask] = (mask >> lane & 1) != 0 ? lanes.of[mask] << 4 | lane : lanes.of[mask];
    }
  }
  return lanes;
}();

/// Adds a step for each lane that is not zero.
[[gnu::always_inline]] inline void AddQuadSteps(Ints inputs, Ints places, QuadSteps& steps) {
  const unsigned mask = LanesOf(inputs);
  const Ints lanes = SplatInts(static_cast<int32_t>(kLanesOfMask.of[mask])) >> 4 * LaneNumbers();
  Store(steps.inputs + steps.count, _mm256_permutevar8x32_epi32(Bits(inputs), Bits(lanes)));
  Store(steps.places + steps.count, _mm256_permutevar8x32_epi32(Bits(places), Bits(lanes)));
  steps.count += __builtin_popcount(mask);
}

inline QuadSteps ListQuadSteps(const int32_t* row, int32_t quads, QuadSteps steps) {
  for (int32_t first = 0; first < quads; first += kLanes) {
    const Ints inputs = InQuadOrder(row + first) & (LaneNumbers() < quads - first);
    const Ints seconds = inputs & BeyondUnsignedLimit(inputs) & ~kFirstOfPairs;
    const Ints places = (LaneNumbers() + first) * int32_t{kQuadBytes};
    AddQuadSteps(inputs ^ seconds, places, steps);
    AddQuadSteps(seconds, places, steps);
  }
  return steps;
}

template <int kPanels>
void MultiplyQuadSteps(const GemmBlock& block, const QuadSteps steps, int64_t column) {
  const Destination& to = block.destination;
  const int64_t depth = block.segments * block.segment_depth;
  const int64_t panel_bytes = PairPanelBytes(depth);
  const uint8_t* weights = QuadPanel(block.weights, depth, column).weights;
  Ints sums[kPanels][2] = {};
  for (int64_t step = 0; step < steps.count; ++step) {
    const Ints inputs = SplatInts(steps.inputs[step]);
    TENON_UNROLL
    for (int panel = 0; panel < kPanels; ++panel) {
      const uint8_t* quad = weights + panel * panel_bytes + steps.places[step];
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
  const int64_t depth = block.segments * block.segment_depth;
  const int64_t words = QuadListWords(depth);
  auto* row = reinterpret_cast<int32_t*>(block.scratch);
  GatherByteRows<4>(block, block.destination.integers->input.flip, reinterpret_cast<uint8_t*>(row));
  const QuadSteps steps = ListQuadSteps(row, static_cast<int32_t>(DivideRoundingUp(depth, 4)),
                                        {row + words, row + 2 * words});
  int64_t column = block.first_column;
  for (; column + (kPanels - 1) * kPanelWidth < block.end_column; column += kPanels * kPanelWidth) {
    MultiplyQuadSteps<kPanels>(block, steps, column);
  }
  for (; column + kPanelWidth < block.end_column; column += 2 * kPanelWidth) {
    MultiplyQuadSteps<2>(block, steps, column);
  }
  if (column < block.end_column) {
    MultiplyQuadSteps<1>(block, steps, column);
  }
}

}  // namespace tenon::cpu::avx2

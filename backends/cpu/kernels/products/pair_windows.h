// The pair GEMM over staged windows. Each pixel is widened once, however many windows read it.
#pragma once

#include "cpu/kernels/products/pair_gemm.h"
#include "cpu/kernels/products/window_staging.h"

namespace tenon::cpu::TENON_ISA {

inline int64_t QuadOffsetBytes(int64_t depth) {
  return (DivideRoundingUp(depth, sizeof(Ints)) + 1) * sizeof(Ints);
}

/// The offsets and the pointers take the place of the widened rows.
inline size_t PairWindowScratchBytes(int64_t rows, int64_t depth) {
  return PairScratch(rows, depth).inputs + QuadOffsetBytes(depth) + rows * sizeof(void*);
}

inline void RunPairWindows(const GemmBlock& block) {
  const int64_t depth = block.segments * block.segment_depth;
  const StagedWindows staged = block.staged;
  auto* const copy = reinterpret_cast<int16_t*>(RoomForCopy(staged));
  const Widener widen({0, block.destination.integers->input.offset});
  // The last quad may end past the pixels, under weights of zero.
  for (int64_t at = 0; at < staged.bytes + 4; at += kByteLanes) {
    Store(copy + at, widen.ToShorts(Load<Bytes>(staged.pixels + at)));
  }
  std::byte* const lists = block.scratch + PairScratch(block.rows, depth).inputs;
  auto* const offsets = reinterpret_cast<int32_t*>(lists);
  auto** const windows = reinterpret_cast<const int16_t**>(lists + QuadOffsetBytes(depth));
  ListQuadOffsets(block, offsets);
  PointIntoCopy<1>(block, copy, windows);
  MultiplyPairPanels<true>(block, windows, offsets);
}

/// `gemm`'s weights, under another way to run.
constexpr WindowKernel CopyingWindowKernel(GemmKernel gemm,
                                           size_t (*scratch_bytes)(int64_t, int64_t),
                                           void (*run)(const GemmBlock&)) {
  gemm.scratch_bytes = scratch_bytes;
  gemm.run = run;
  return {gemm, StageRows, sizeof(int16_t), true};
}

inline constexpr WindowKernel kPairWindows =
    CopyingWindowKernel(kPairGemm, PairWindowScratchBytes, RunPairWindows);

}  // namespace tenon::cpu::TENON_ISA

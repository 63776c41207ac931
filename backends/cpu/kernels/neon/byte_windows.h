// The 8-bit GEMM over staged windows, which are signed, for Arm's methods.
#pragma once

#include "cpu/kernels/products/byte_gemm.h"
#include "cpu/kernels/products/window_staging.h"

namespace tenon::cpu::TENON_ISA {

template <class Method>
class ByteWindows {
  using Gemm = ByteGemm<Method>;
  static_assert(Method::kSignedInputs);

  static void Stage(const StagedRows& rows) {
    StagedRows flipped = rows;
    flipped.format = {static_cast<uint8_t>(rows.format.flip ^ 0x80), rows.format.offset ^ 0x80};
    StageRows(flipped);
  }

  /// The segments' offsets take the place of the rows' copies. Each is a quad deep at least.
  static size_t ScratchBytes(int64_t rows, int64_t depth) {
    return Gemm::ScratchBytes(rows, 0) + depth;
  }

  static void Run(const GemmBlock& block) {
    auto* const offsets =
        reinterpret_cast<int32_t*>(block.scratch + Gemm::ScratchBytes(block.rows, 0));
    for (int32_t segment = 0; segment < block.segments; ++segment) {
      offsets[segment] = SegmentOffset(block.staged, segment);
    }
    Gemm::template Multiply<true>(block, block.pointers, offsets);
  }

 public:
  static constexpr WindowKernel Kernel(int64_t most_columns = INT64_MAX) {
    GemmKernel gemm = Gemm::kKernel;
    gemm.scratch_bytes = ScratchBytes;
    gemm.run = Run;
    return {.gemm = gemm,
            .stage = Stage,
            .needs_overlap = true,
            .granule = Method::kGranule,
            .most_columns = most_columns};
  }
};

}  // namespace tenon::cpu::TENON_ISA

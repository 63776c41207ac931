// The float GEMM for a few columns, as of a mask or a detector's scores, which would leave most of
// a panel's lanes idle. Here the lanes run along the depth, and are summed at the end.
//
// Weights are packed as [columns][depth].
#pragma once

#include "cpu/kernels/rows/float_rows.h"

namespace tenon::cpu::TENON_ISA {

inline constexpr int kSkinnyColumns = Least(kLanes / 2, 4);

inline void PackColumns(const WeightMatrix& weights, std::byte* packed) {
  auto* target = reinterpret_cast<float*>(packed);
  for (int64_t column = 0; column < weights.columns; ++column) {
    const float* source = static_cast<const float*>(weights.data) + column * weights.column_stride;
    for (int64_t k = 0; k < weights.depth; ++k) {
      *target++ = source[k * weights.depth_stride];
    }
  }
}

/// One column's sums for `kLanes` rows. Past the block's end, its last row is taken again.
inline Floats SumSkinnyTile(const GemmBlock& block, int64_t first_row, const float* weights) {
  const int64_t depth = block.segment_depth;
  const int64_t last = block.rows - 1 - first_row;
  Floats sums[kLanes] = {};
  for (int64_t segment = 0; segment < block.segments; ++segment, weights += depth) {
    const void* const* pointers = block.pointers + segment * block.rows + first_row;
    const float* inputs[kLanes];
    TENON_UNROLL
    for (int r = 0; r < kLanes; ++r) {
      inputs[r] = static_cast<const float*>(pointers[Least(r, last)]);
    }
    const auto step = [&](int64_t k, int64_t count) __attribute__((always_inline)) {
      const Floats factors = LoadUpTo(weights + k, count);
      TENON_UNROLL
      for (int r = 0; r < kLanes; ++r) {
        sums[r] = MultiplyAdd(LoadUpTo(inputs[r] + k, count), factors, sums[r]);
      }
    };
    int64_t k = 0;
    for (; k + kLanes <= depth; k += kLanes) {
      step(k, kLanes);
    }
    if (k < depth) {
      step(k, depth - k);
    }
  }
  return SumOfEach(sums);
}

/// The sums are in scratch, and are changed.
inline void FinishColumn(float* sums, int64_t rows, int64_t column, const Destination& to) {
  const RowOperand slope{to.factors == nullptr ? nullptr : to.factors + column, 0, true};
  const Rows in_place{1, rows, {sums, 0, false}, slope, sums, 0};
  if (to.floats->first.kind != Activation::Kind::None) {
    Activate(to.floats->first, in_place);
  }
  for (int64_t row = 0; to.residual != nullptr && row < rows; ++row) {
    sums[row] += static_cast<const float*>(to.residual)[row * to.residual_stride + column];
  }
  if (to.floats->last.kind != Activation::Kind::None) {
    Activate(to.floats->last, in_place);
  }
  float* output = static_cast<float*>(to.output) + column;
  const int64_t stride = to.output_stride;
  for (int64_t row = 0; row < rows; ++row) {
    output[row * stride] = sums[row];
  }
}

inline void RunSkinnyGemm(const GemmBlock& block) {
  const auto* bias = static_cast<const float*>(block.destination.bias);
  const auto* weights = reinterpret_cast<const float*>(block.weights);
  const int64_t depth = block.segments * block.segment_depth;
  const int64_t length = DivideRoundingUp(block.rows, kLanes) * kLanes;
  auto* sums = reinterpret_cast<float*>(block.scratch);
  for (int64_t row = 0; row < block.rows; row += kLanes) {
    for (int64_t column = 0; column < block.end_column; ++column) {
      const Floats tile = SumSkinnyTile(block, row, weights + column * depth);
      Store(sums + column * length + row, bias != nullptr ? tile + bias[column] : tile);
    }
  }
  for (int64_t column = 0; column < block.end_column; ++column) {
    FinishColumn(sums + column * length, block.rows, column, block.destination);
  }
}

inline constexpr GemmKernel kSkinnyGemm{
    kLanes,
    kSkinnyColumns,
    [](int64_t columns, int64_t depth) -> size_t { return columns * depth * sizeof(float); },
    PackColumns,
    [](int64_t rows, int64_t /*depth*/) -> size_t {
      return DivideRoundingUp(rows, kLanes) * kSkinnyColumns * sizeof(Floats);
    },
    RunSkinnyGemm};

}  // namespace tenon::cpu::TENON_ISA

// Depthwise sums in the form of a GEMM: a segment has one weight for each column, and column k
// reads element k of the segment. The taps may then lie anywhere, as those of a transposed or a
// three-dimensional convolution do.
#pragma once

#include "cpu/kernels/products/float_gemm.h"
#include "cpu/kernels/products/pair_gemm.h"

namespace tenon::cpu::TENON_ISA {

inline void RunFloatChannelwise(const GemmBlock& block) {
  auto* sums = reinterpret_cast<float*>(block.scratch);
  for (int64_t column = block.first_column; column < block.end_column; column += kPanelWidth) {
    const int64_t columns = Least(kPanelWidth, block.end_column - column);
    const auto bias = LoadHalves<Floats>(block.destination.bias, column, columns);
    const float* panel = reinterpret_cast<const float*>(block.weights) + column * block.segments;
    for (int64_t row = 0; row < block.rows; ++row) {
      Halves<Floats> sum = bias;
      for (int64_t tap = 0; tap < block.segments; ++tap) {
        const auto x = LoadHalves<Floats>(block.pointers[tap * block.rows + row], column, columns);
        sum.low = MultiplyAdd(x.low, Load(panel + tap * kPanelWidth), sum.low);
        sum.high = MultiplyAdd(x.high, Load(panel + tap * kPanelWidth + kLanes), sum.high);
      }
      Store(sums + row * kPanelWidth, sum.low);
      Store(sums + row * kPanelWidth + kLanes, sum.high);
    }
    FinishFloats(sums, kPanelWidth, block.rows, column, columns, block.destination);
  }
}

/// The float kernel's panels, of int32 less their zero points.
inline void PackCenteredPanels(const WeightMatrix& weights, std::byte* packed) {
  std::memset(packed, 0, FloatPackedBytes(weights.columns, weights.depth));
  for (int64_t column = 0; column < weights.columns; ++column) {
    const ByteFormat format = weights.formats[column];
    const uint8_t* source =
        static_cast<const uint8_t*>(weights.data) + column * weights.column_stride;
    int32_t* target = reinterpret_cast<int32_t*>(packed) +
                      column / kPanelWidth * kPanelWidth * weights.depth + column % kPanelWidth;
    for (int64_t tap = 0; tap < weights.depth; ++tap) {
      target[tap * kPanelWidth] =
          (source[tap * weights.depth_stride] ^ format.flip) - format.offset;
    }
  }
}

inline void RunIntegerChannelwise(const GemmBlock& block) {
  const Destination& to = block.destination;
  const Widener widen(to.integers->input);
  const Narrower narrow(to.integers->sums);
  auto* bytes = reinterpret_cast<uint8_t*>(block.scratch);
  for (int64_t column = block.first_column; column < block.end_column; column += kPanelWidth) {
    const int64_t columns = Least(kPanelWidth, block.end_column - column);
    const auto bias = LoadHalves<Ints>(to.bias, column, columns);
    const auto scales = LoadHalves<Floats>(to.factors, column, columns);
    const int32_t* panel =
        reinterpret_cast<const int32_t*>(block.weights) + column * block.segments;
    for (int64_t row = 0; row < block.rows; ++row) {
      Halves<Ints> sum = bias;
      for (int64_t tap = 0; tap < block.segments; ++tap) {
        const auto* pixel = static_cast<const uint8_t*>(block.pointers[tap * block.rows + row]);
        const Halves<Ints> x = widen.ToInts(LoadUpTo(pixel + column, columns));
        sum.low += x.low * Load<Ints>(panel + tap * kPanelWidth);
        sum.high += x.high * Load<Ints>(panel + tap * kPanelWidth + kLanes);
      }
      Store(bytes + row * kPanelWidth, narrow(Scale(sum, scales)));
    }
    FinishBytes(bytes, block.rows, column, columns, to);
  }
}

inline constexpr GemmKernel kFloatChannelwise{
    1, kPanelWidth, FloatPackedBytes, PackFloatPanels, FloatScratchBytes, RunFloatChannelwise};
inline constexpr GemmKernel kIntegerChannelwise{
    1, kPanelWidth, FloatPackedBytes, PackCenteredPanels, FloatScratchBytes, RunIntegerChannelwise};

}  // namespace tenon::cpu::TENON_ISA

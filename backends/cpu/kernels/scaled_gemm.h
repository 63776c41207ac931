// The float GEMM over weights that stay codes of 8 or 4 bits in memory. A piece of a panel is
// dequantized into scratch just before the tiles pass over it.
//
// The packing starts with a cache line that holds the depth of a block. A panel is then
// [blocks][zero points, scales][kWide] floats, and [depth][kWide] unsigned codes. With four bits,
// the columns of a panel's second half are the high bits of the bytes.
#pragma once

#include "cpu/kernels/byte_rows.h"
#include "cpu/kernels/float_gemm.h"

namespace tenon::cpu::TENON_ISA {

template <int kBits>
class ScaledPanel {
 public:
  static constexpr int64_t kStepBytes = kWide * kBits / 8;
  static constexpr int64_t kBlockBytes = 2 * kWide * sizeof(float);

  static int64_t Offset(int64_t column, int64_t depth, int64_t blocks) {
    return kCacheLine + column / kWide * (blocks * kBlockBytes + depth * kStepBytes);
  }

  ScaledPanel(const GemmBlock& block, int64_t column)
      : block_depth_(Load<int64_t>(block.weights)),
        piece_(reinterpret_cast<float*>(block.scratch) + block.rows * kWide) {
    const int64_t depth = block.segments * block.segment_depth;
    const int64_t blocks = Blocks(depth, block_depth_);
    parameters_ = reinterpret_cast<const uint8_t*>(block.weights) + Offset(column, depth, blocks);
    codes_ = parameters_ + blocks * kBlockBytes;
  }

  uintptr_t Address(int64_t k) const {
    return reinterpret_cast<uintptr_t>(codes_ + k * kStepBytes);
  }

  const float* Piece(int64_t first, int64_t count) const {
    float* target = piece_;
    Visit(first, first + count, [&](Floats low, Floats high) {
      Store(target, low);
      Store(target + kLanes, high);
      target += kWide;
    });
    return piece_;
  }

  /// Calls `visit` with the two halves of the weights at each depth in [`k`, `end`).
  template <class Function>
  [[gnu::always_inline]] void Visit(int64_t k, int64_t end, const Function& visit) const {
    const uint8_t* codes = codes_ + k * kStepBytes;
    for (int64_t block = k / block_depth_; k < end; ++block) {
      const auto* parameters = reinterpret_cast<const float*>(parameters_ + block * kBlockBytes);
      const Halves<Floats> zero{Load(parameters), Load(parameters + kLanes)};
      const Halves<Floats> scale{Load(parameters + kWide), Load(parameters + kWide + kLanes)};
      for (const int64_t stop = Least(end, (block + 1) * block_depth_); k < stop;
           ++k, codes += kStepBytes) {
        const Ints first = WidenLow(LoadHalf(codes));
        const Ints low = kBits == 8 ? first : first & 15;
        const Ints high = kBits == 8 ? WidenLow(LoadHalf(codes + kLanes)) : first >> 4;
        visit((ToFloats(low) - zero.low) * scale.low, (ToFloats(high) - zero.high) * scale.high);
      }
    }
  }

 private:
  int64_t block_depth_;
  float* piece_;
  const uint8_t* parameters_;
  const uint8_t* codes_;
};

template <int kBits>
void PackScaledPanels(const WeightMatrix& matrix, std::byte* packed) {
  using Panel = ScaledPanel<kBits>;
  const WeightMatrix weights = matrix;
  const int64_t blocks = Blocks(weights.depth, weights.block_depth);
  std::memset(packed, 0, Panel::Offset(weights.columns + kWide - 1, weights.depth, blocks));
  Store(packed, weights.block_depth);
  for (int64_t column = 0; column < weights.columns; ++column) {
    const int64_t lane = column % kWide;
    const ByteFormat format = weights.formats[column];
    auto* target =
        reinterpret_cast<uint8_t*>(packed) + Panel::Offset(column, weights.depth, blocks);
    for (int64_t block = 0; block < blocks; ++block, target += Panel::kBlockBytes) {
      const float* given = weights.block_parameters + 2 * (column * blocks + block);
      Store(target + lane * sizeof(float), given[0] + static_cast<float>(format.offset));
      Store(target + (kWide + lane) * sizeof(float), given[1]);
    }
    const uint8_t* source =
        static_cast<const uint8_t*>(weights.data) + column * weights.column_stride;
    for (int64_t k = 0; k < weights.depth; ++k, target += Panel::kStepBytes) {
      const int code = (source[k * weights.depth_stride] ^ format.flip) & ((1 << kBits) - 1);
      target[lane % Panel::kStepBytes] |= code << (lane / Panel::kStepBytes * kBits);
    }
  }
}

/// With one row each weight is used once, so it is dequantized on its way to the multiplier.
template <int kBits>
void MultiplyScaledVector(const GemmBlock& block, int64_t column) {
  const ScaledPanel<kBits> panel(block, column);
  const int64_t columns = Least(kWide, block.end_column - column);
  Halves<Floats> sums = LoadHalves<Floats>(block.destination.bias, column, columns);
  for (int64_t segment = 0; segment < block.segments; ++segment) {
    const auto* input = static_cast<const float*>(block.pointers[segment]);
    panel.Visit(segment * block.segment_depth, (segment + 1) * block.segment_depth,
                [&](Floats low, Floats high) {
                  const Floats x = Splat(*input++);
                  sums = {MultiplyAdd(x, low, sums.low), MultiplyAdd(x, high, sums.high)};
                });
  }
  float row[kWide];
  Store(row, sums.low);
  Store(row + kLanes, sums.high);
  FinishFloats(row, 0, 1, column, columns, block.destination);
}

template <int kBits>
void RunScaledGemm(const GemmBlock& block) {
  FloatPanelLoop<ScaledPanel<kBits>> loop(block);
  for (int64_t column = block.first_column; column < block.end_column; column += kWide) {
    if (block.rows == 1) {
      MultiplyScaledVector<kBits>(block, column);
    } else {
      loop.Multiply(column, ScaledPanel<kBits>(block, column));
    }
  }
}

template <int kBits>
inline constexpr GemmKernel kScaledGemm{
    kTileRows,
    kWide,
    [](int64_t columns, int64_t depth) -> size_t {
      return ScaledPanel<kBits>::Offset(columns + kWide - 1, depth, 0);
    },
    PackScaledPanels<kBits>,
    [](int64_t rows, int64_t depth) -> size_t {
      return FloatScratchBytes(rows, depth) +
             Least(depth, kFloatPieceDepth) * kWide * sizeof(float);
    },
    RunScaledGemm<kBits>,
    [](int64_t columns) -> size_t {
      return Blocks(columns, kWide) * ScaledPanel<kBits>::kBlockBytes;
    }};

}  // namespace tenon::cpu::TENON_ISA

// The float GEMM over weights that stay codes of 8 or 4 bits in memory, or float16. A piece of a
// panel is widened into scratch just before the tiles pass over it.
//
// The packing starts with a cache line that holds the depth of a block. A panel is then
// [blocks][zero points, scales][kPanelWidth] floats, and [depth][kPanelWidth] unsigned codes. With
// four bits, the columns of a panel's second half are the high bits of the bytes.
#pragma once

#include "cpu/kernels/products/float_gemm.h"
#include "cpu/kernels/rows/byte_rows.h"
#include "cpu/kernels/rows/casts.h"
#include "cpu/kernels/stops.h"

namespace tenon::cpu::TENON_ISA {

template <int kBits>
class ScaledPanel {
 public:
  static constexpr int64_t kStepBytes = kPanelWidth * kBits / 8;
  static constexpr int64_t kBlockBytes = 2 * kPanelWidth * sizeof(float);

  static int64_t Offset(int64_t column, int64_t depth, int64_t blocks) {
    return kCacheLine + column / kPanelWidth * (blocks * kBlockBytes + depth * kStepBytes);
  }

  ScaledPanel(const GemmBlock& block, int64_t column)
      : block_depth_(Load<int64_t>(block.weights)),
        piece_(reinterpret_cast<float*>(block.scratch) + block.rows * kPanelWidth) {
    const int64_t depth = block.segments * block.segment_depth;
    const int64_t blocks = DivideRoundingUp(depth, block_depth_);
    parameters_ = reinterpret_cast<const uint8_t*>(block.weights) + Offset(column, depth, blocks);
    codes_ = parameters_ + blocks * kBlockBytes;
  }

  uintptr_t Address(int64_t k) const {
    return reinterpret_cast<uintptr_t>(codes_ + k * kStepBytes);
  }

  const float* Piece(int64_t first, int64_t count) const {
    float* target = piece_;
    ForEachBlock(first, first + count,
                 [&](const uint8_t* codes, int64_t steps, const Block& block) {
                   for (; steps > 0; --steps, codes += kStepBytes, target += kPanelWidth) {
                     const Halves<Floats> weights = Centered(codes, block);
                     Store(target, weights.low * block.scale.low);
                     Store(target + kLanes, weights.high * block.scale.high);
                   }
                 });
    return piece_;
  }

  /// Adds the products of `input` with the weights at each depth in [`k`, `end`). Each weight is
  /// used once, so its scale is left for the sum of its block, but for a float16's, whose sum might
  /// then overflow.
  void AddProducts(const float* input, int64_t k, int64_t end, Halves<Floats>& totals) const {
    constexpr int kSums = 4;
    ForEachBlock(k, end, [&](const uint8_t* codes, int64_t count, const Block& block) {
      Halves<Floats> sums[kSums] = {};
      const auto step = [&](Halves<Floats>& sum) __attribute__((always_inline)) {
        Halves<Floats> weights = Centered(codes, block);
        if constexpr (kBits == 16) {
          weights = {weights.low * block.scale.low, weights.high * block.scale.high};
        }
        const Floats x = Splat(*input++);
        AddProduct(sum.low, x, weights.low);
        AddProduct(sum.high, x, weights.high);
        codes += kStepBytes;
      };
      for (; count >= kSums; count -= kSums) {
        Prefetch(reinterpret_cast<uintptr_t>(codes) + kLookAhead);
        TENON_UNROLL
        for (Halves<Floats>& sum : sums) {
          step(sum);
        }
      }
      for (; count > 0; --count) {
        step(sums[0]);
      }
      AddProduct(totals.low, (sums[0].low + sums[1].low) + (sums[2].low + sums[3].low),
                 kBits == 16 ? Splat(1) : block.scale.low);
      AddProduct(totals.high, (sums[0].high + sums[1].high) + (sums[2].high + sums[3].high),
                 kBits == 16 ? Splat(1) : block.scale.high);
    });
  }

 private:
  /// Bytes. A processor's own prefetching stops at the end of each page.
  static constexpr int kLookAhead = 2048;

  struct Block {
    Halves<Floats> zero;
    Halves<Floats> scale;
  };

  [[gnu::always_inline]] static Halves<Floats> Centered(const uint8_t* codes, const Block& block) {
    if constexpr (kBits == 16) {
      return {WidenFloat16(Load<Bytes>(codes)), WidenFloat16(Load<Bytes>(codes + kPanelWidth))};
    }
    const Ints first = WidenLow(LoadHalf(codes));
    const Ints low = kBits == 8 ? first : first & 15;
    const Ints high = kBits == 8 ? WidenLow(LoadHalf(codes + kLanes)) : first >> 4;
    return {ToFloats(low) - block.zero.low, ToFloats(high) - block.zero.high};
  }

  /// Calls `visit(codes, steps, block)` for each block's part of the depths [`k`, `end`).
  template <class Visit>
  [[gnu::always_inline]] void ForEachBlock(int64_t k, int64_t end, const Visit& visit) const {
    for (int64_t index = k / block_depth_; k < end; ++index) {
      const auto* numbers = reinterpret_cast<const float*>(parameters_ + index * kBlockBytes);
      const int64_t stop = Least(end, (index + 1) * block_depth_);
      visit(codes_ + k * kStepBytes, stop - k,
            Block{LoadBoth<Floats>(numbers), LoadBoth<Floats>(numbers + kPanelWidth)});
      k = stop;
    }
  }

  int64_t block_depth_;
  float* piece_;
  const uint8_t* parameters_;
  const uint8_t* codes_;
};

template <int kBits>
void PackScaledPanels(const WeightMatrix& matrix, std::byte* packed) {
  using Panel = ScaledPanel<kBits>;
  const WeightMatrix weights = matrix;
  const int64_t blocks = DivideRoundingUp(weights.depth, weights.block_depth);
  std::memset(packed, 0, Panel::Offset(weights.columns + kPanelWidth - 1, weights.depth, blocks));
  Store(packed, weights.block_depth);
  for (int64_t column = 0; column < weights.columns; ++column) {
    AllowStopAtPart(column, weights.depth);
    const int64_t lane = column % kPanelWidth;
    const ByteFormat format = weights.formats[column];
    auto* target =
        reinterpret_cast<uint8_t*>(packed) + Panel::Offset(column, weights.depth, blocks);
    for (int64_t block = 0; block < blocks; ++block, target += Panel::kBlockBytes) {
      const float* given = weights.block_parameters + 2 * (column * blocks + block);
      Store(target + lane * sizeof(float), given[0] + static_cast<float>(format.offset));
      Store(target + (kPanelWidth + lane) * sizeof(float), given[1]);
    }
    const uint8_t* source =
        static_cast<const uint8_t*>(weights.data) + column * weights.column_stride;
    for (int64_t k = 0; k < weights.depth; ++k, target += Panel::kStepBytes) {
      const int code = (source[k * weights.depth_stride] ^ format.flip) & ((1 << kBits) - 1);
      target[lane % Panel::kStepBytes] |= code << (lane / Panel::kStepBytes * kBits);
    }
  }
}

/// Calls `visit(k, vector, weights)` for both vectors of the panel at `column`, at each depth.
template <class Visit>
void ForEachPanelStep(const WeightMatrix& weights, int64_t column, const Visit& visit) {
  constexpr int64_t kSteps = 64;
  float piece[kSteps * kPanelWidth];
  WeightMatrix part = weights;
  part.columns = Least(kPanelWidth, weights.columns - column);
  for (int64_t first = 0; first < weights.depth; first += kSteps) {
    part.data = static_cast<const float*>(weights.data) + column * weights.column_stride +
                first * weights.depth_stride;
    part.depth = Least(kSteps, weights.depth - first);
    PackFloatPanels(part, reinterpret_cast<std::byte*>(piece));
    for (int64_t at = 0; at < 2 * part.depth; ++at) {
      visit(first + at / 2, at % 2, Load(piece + at * kLanes));
    }
  }
}

/// Rounds float32 weights to float16. A power of two first brings each column's largest finite
/// weight to between 2^15 and 2^16, so that the small ones keep their digits.
template <>
inline void PackScaledPanels<16>(const WeightMatrix& matrix, std::byte* packed) {
  using Panel = ScaledPanel<16>;
  const WeightMatrix weights = matrix;
  constexpr int32_t kOne = 127 << 23;
  constexpr int32_t kTop = 15 << 23;
  constexpr float kLargest = 65504;
  constexpr int32_t kExponent = 255 << 23;
  Store(packed, weights.depth);
  for (int64_t column = 0; column < weights.columns; column += kPanelWidth) {
    // No scale is a denormal.
    Ints exponents[] = {SplatInts(kTop + (1 << 23)), SplatInts(kTop + (1 << 23))};
    ForEachPanelStep(weights, column, [&](int64_t /*k*/, int v, Floats x) {
      const Ints exponent = reinterpret_cast<Ints>(x) & kExponent;
      exponents[v] =
          ((exponent > exponents[v]) & (exponent != kExponent)) ? exponent : exponents[v];
    });
    std::byte* panel = packed + Panel::Offset(column, weights.depth, 1);
    Store(panel, Halves<Floats>{});
    Store(panel + sizeof(Halves<Floats>), Halves<Ints>{exponents[0] - kTop, exponents[1] - kTop});
    ForEachPanelStep(weights, column, [&](int64_t k, int v, Floats x) {
      const auto scale = reinterpret_cast<Wrapping>(exponents[v] - kTop);
      const auto reciprocal = reinterpret_cast<Floats>(2U * kOne - scale);
      const Floats scaled =
          Abs(x) < kInfinity ? Clamp(x * reciprocal, Splat(-kLargest), Splat(kLargest)) : x;
      Store(panel + Panel::kBlockBytes + k * Panel::kStepBytes + v * sizeof(HalfShorts),
            __builtin_convertvector(ToFloat16(scaled), HalfShorts));
    });
  }
}

template <int kBits>
void MultiplyScaledVector(const GemmBlock& block, int64_t column) {
  const ScaledPanel<kBits> panel(block, column);
  const int64_t columns = Least(kPanelWidth, block.end_column - column);
  Halves<Floats> sums = LoadHalves<Floats>(block.destination.bias, column, columns);
  for (int64_t segment = 0; segment < block.segments; ++segment) {
    panel.AddProducts(static_cast<const float*>(block.pointers[segment]),
                      segment * block.segment_depth, (segment + 1) * block.segment_depth, sums);
  }
  float row[kPanelWidth];
  Store(row, sums.low);
  Store(row + kLanes, sums.high);
  FinishFloats(row, 0, 1, column, columns, block.destination);
}

template <int kBits>
void RunScaledGemm(const GemmBlock& block) {
  FloatPanelLoop<ScaledPanel<kBits>> loop(block);
  for (int64_t column = block.first_column; column < block.end_column; column += kPanelWidth) {
    if (block.is_vector) {
      MultiplyScaledVector<kBits>(block, column);
    } else {
      loop.Multiply(column, ScaledPanel<kBits>(block, column));
    }
  }
}

template <int kBits>
inline constexpr GemmKernel kScaledGemm{
    kTileRows,
    kPanelWidth,
    [](int64_t columns, int64_t depth) -> size_t {
      return ScaledPanel<kBits>::Offset(columns + kPanelWidth - 1, depth, 0);
    },
    PackScaledPanels<kBits>,
    [](int64_t rows, int64_t depth) -> size_t {
      return FloatScratchBytes(rows, depth) +
             Least(depth, kFloatPieceDepth) * kPanelWidth * sizeof(float);
    },
    RunScaledGemm<kBits>,
    0,
    nullptr,
    [](int64_t columns) -> size_t {
      return DivideRoundingUp(columns, kPanelWidth) * ScaledPanel<kBits>::kBlockBytes;
    }};

}  // namespace tenon::cpu::TENON_ISA

// The float GEMM. Weights are packed in panels of [depth][kWide], in the order of use. A piece of a
// panel stays in the first-level cache while every tile of the block passes over it, and the tiles
// fetch the next piece between them. Sums that are not finished wait in scratch.
#pragma once

#include "cpu/kernels/float_rows.h"
#include "cpu/kernels/tiling.h"
#include "cpu/kernels/transpose.h"

namespace tenon::cpu::TENON_ISA {

/// The depth of a piece: 16 KiB of weights, half of the smallest common first-level cache.
inline constexpr int64_t kFloatPieceDepth = 16 * 1024 / (kWide * sizeof(float));

/// Up to this depth, a tile is over before the lines that the one before it wrote have arrived.
inline constexpr int64_t kShallowDepth = 48;

/// One piece of one panel, for all the block's rows.
struct FloatPass {
  const void* const* pointers;
  int64_t rows;
  int64_t segments;
  /// The part of each segment.
  int64_t offset;
  int64_t depth;
  const float* weights;
  uintptr_t prefetch;
  int64_t prefetch_step;
  /// What the sums start from: the bias, with a stride of zero, or earlier sums.
  const float* initial;
  int64_t initial_stride;
  const float* residual;
  int64_t residual_stride;
  float* output;
  int64_t output_stride;
  float lowest;
  float highest;
  /// Each tile asks for the lines that the next one will finish.
  bool fetches_rows;
};

template <int kRows, int kVectors>
struct FloatTiles {
  using Sums = Floats[kRows][kVectors];

  [[gnu::noinline]] static void Run(FloatPass& pass, int64_t first_row, int64_t count) {
    for (int64_t row = first_row; count > 0; --count, row += kRows) {
      Sums sums;
      const float* initial = pass.initial + row * pass.initial_stride;
      TENON_UNROLL
      for (int r = 0; r < kRows; ++r) {
        TENON_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          sums[r][v] = Load(initial + v * kLanes);
        }
        initial = Opaque(initial + pass.initial_stride);
      }
      if (pass.fetches_rows) {
        PrefetchRows(pass, row + kRows);
      }
      Accumulate(pass, row, sums);
      Finish(pass, row, sums);
    }
  }

  /// A panel's results are a line in each of many rows, which no processor fetches ahead by itself.
  [[gnu::always_inline]] static void PrefetchRows(const FloatPass& pass, int64_t row) {
    const auto fetch = [row](const float* rows, int64_t stride) __attribute__((always_inline)) {
      const uintptr_t step = stride * sizeof(float);
      const uintptr_t first = reinterpret_cast<uintptr_t>(rows) + row * step;
      TENON_UNROLL
      for (int r = 0; r < kRows; ++r) {
        Prefetch(first + r * step);
      }
    };
    fetch(pass.output, pass.output_stride);
    if (pass.residual != nullptr && pass.residual != pass.output) {
      fetch(pass.residual, pass.residual_stride);
    }
  }

  [[gnu::always_inline]] static void Accumulate(FloatPass& pass, int64_t row, Sums& sums) {
    const float* weights = pass.weights;
    const void* const* pointers = pass.pointers + row;
    uintptr_t prefetch = pass.prefetch;
    const int64_t step = pass.prefetch_step;
    const int64_t end = pass.offset + pass.depth;
    for (int64_t segment = pass.segments; segment > 0; --segment, pointers += pass.rows) {
      const float* inputs[kRows];
      TENON_UNROLL
      for (int r = 0; r < kRows; ++r) {
        inputs[r] = static_cast<const float*>(pointers[r]);
      }
      int64_t k = pass.offset;
      do {
        Floats panel[kVectors];
        TENON_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          panel[v] = Load(weights + v * kLanes);
        }
        Prefetch(prefetch);
        TENON_UNROLL
        for (int r = 0; r < kRows; ++r) {
          const Floats input = Splat(inputs[r][k]);
          TENON_UNROLL
          for (int v = 0; v < kVectors; ++v) {
            sums[r][v] = MultiplyAdd(input, panel[v], sums[r][v]);
          }
        }
        weights += kWide;
        prefetch += step;
      } while (++k != end);
    }
    pass.prefetch = prefetch;
  }

  [[gnu::always_inline]] static void Finish(const FloatPass& pass, int64_t row, Sums& sums) {
    if (pass.residual != nullptr) {
      const float* residual = pass.residual + row * pass.residual_stride;
      TENON_UNROLL
      for (int r = 0; r < kRows; ++r) {
        TENON_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          sums[r][v] += Load(residual + v * kLanes);
        }
        residual = Opaque(residual + pass.residual_stride);
      }
    }
    const Floats lowest = Splat(pass.lowest);
    const Floats highest = Splat(pass.highest);
    const int64_t stride = pass.output_stride;
    float* output = pass.output + row * stride;
    TENON_UNROLL
    for (int r = 0; r < kRows; ++r) {
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        Store(output + v * kLanes, Clamp(sums[r][v], lowest, highest));
      }
      output = Opaque(output + stride);
    }
  }
};

inline size_t FloatPackedBytes(int64_t columns, int64_t depth) {
  return Blocks(columns, kWide) * depth * kWide * sizeof(float);
}

inline size_t FloatScratchBytes(int64_t rows, int64_t /*depth*/) {
  return rows * kWide * sizeof(float);
}

/// One of the matrix's strides is 1.
inline void PackFloatPanels(const WeightMatrix& weights, std::byte* packed) {
  const auto* source = static_cast<const float*>(weights.data);
  for (int64_t column = 0; column < weights.columns; column += kWide) {
    const int64_t count = Least(kWide, weights.columns - column);
    float* panel = reinterpret_cast<float*>(packed) + column * weights.depth;
    const float* first = source + column * weights.column_stride;
    if (count < kWide) {
      std::memset(panel, 0, weights.depth * kWide * sizeof(float));
    }
    if (weights.depth_stride == 1) {
      TransposeWords(
          {count, weights.depth, {first, weights.column_stride, false}, {}, panel, kWide});
    } else {
      MapFloats({weights.depth, count, {first, weights.depth_stride, false}, {}, panel, kWide},
                [](Floats x) { return x; });
    }
  }
}

inline void LoadBias(const Destination& to, int64_t column, int64_t count, float* bias) {
  for (int64_t first = 0; first < kWide; first += kLanes) {
    const bool present = to.bias != nullptr && first < count;
    Store(bias + first,
          present ? LoadUpTo(static_cast<const float*>(to.bias) + column + first, count - first)
                  : Floats{});
  }
}

/// A panel whose weights are floats where they lie.
struct FloatPanel {
  static constexpr int64_t kStepBytes = kWide * sizeof(float);

  uintptr_t Address(int64_t k) const { return reinterpret_cast<uintptr_t>(weights + k * kWide); }
  const float* Piece(int64_t first, int64_t /*count*/) const { return weights + first * kWide; }

  const float* weights;
};

template <class Panel>
void MultiplyFloatPanel(const GemmBlock& block, const RowTiles& tiles, int64_t column,
                        const Panel& panel) {
  const Destination& to = block.destination;
  const int64_t columns = Least(kWide, block.end_column - column);
  const bool finish_in_tile = columns % kLanes == 0 && IsOnlyClamp(*to.floats);
  auto* sums = reinterpret_cast<float*>(block.scratch);
  float bias[kWide];
  LoadBias(to, column, columns, bias);

  FloatPass pass{};
  pass.rows = block.rows;
  pass.prefetch_step = Blocks(Panel::kStepBytes, tiles.count);
  pass.initial = bias;
  pass.output = sums;
  pass.output_stride = kWide;
  pass.lowest = -kInfinity;
  pass.highest = kInfinity;

  // A piece is several whole segments, or a part of one.
  const bool deep = block.segment_depth * block.segments > kFloatPieceDepth;
  const int64_t segments = deep ? Most(1, kFloatPieceDepth / block.segment_depth) : block.segments;
  const int64_t depth =
      deep ? Blocks(block.segment_depth, Blocks(block.segment_depth, kFloatPieceDepth))
           : block.segment_depth;
  for (int64_t segment = 0; segment < block.segments; segment += segments) {
    pass.pointers = block.pointers + segment * block.rows;
    pass.segments = Least(segments, block.segments - segment);
    for (pass.offset = 0; pass.offset < block.segment_depth; pass.offset += depth) {
      pass.depth = Least(depth, block.segment_depth - pass.offset);
      if (finish_in_tile && segment + segments >= block.segments &&
          pass.offset + depth >= block.segment_depth) {
        pass.residual =
            to.residual == nullptr ? nullptr : static_cast<const float*>(to.residual) + column;
        pass.residual_stride = to.residual_stride;
        pass.output = static_cast<float*>(to.output) + column;
        pass.output_stride = to.output_stride;
        pass.fetches_rows = block.segments * block.segment_depth <= kShallowDepth;
        pass.lowest = to.floats->last.clamp.lowest;
        pass.highest = to.floats->last.clamp.highest;
      }
      const int64_t first = segment * block.segment_depth + pass.offset;
      pass.weights = panel.Piece(first, pass.segments * pass.depth);
      pass.prefetch = panel.Address(first + pass.segments * pass.depth);
      RunTiles<FloatTiles>(tiles, columns, pass);
      pass.initial = sums;
      pass.initial_stride = kWide;
    }
  }
  if (!finish_in_tile) {
    FinishFloats(sums, kWide, block.rows, column, columns, to);
  }
}

/// One row has too few sums in a panel to hide the latency of a multiply-add, so it takes several.
inline constexpr int kVectorPanels = 4;

inline void MultiplyFloatVector(const GemmBlock& block, int64_t column) {
  constexpr int kVectors = 2 * kVectorPanels;
  const int64_t depth = block.segments * block.segment_depth;
  const float* weights = reinterpret_cast<const float*>(block.weights) + column * depth;
  const auto* bias = static_cast<const float*>(block.destination.bias);
  Floats sums[kVectors];
  TENON_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    sums[v] = bias == nullptr ? Floats{} : Load(bias + column + v * kLanes);
  }
  for (int64_t segment = 0; segment < block.segments; ++segment) {
    const auto* input = static_cast<const float*>(block.pointers[segment]);
    for (int64_t k = 0; k < block.segment_depth; ++k, weights += kWide) {
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const float* panel = weights + v / 2 * depth * kWide;
        sums[v] = MultiplyAdd(Splat(input[k]), Load(panel + v % 2 * kLanes), sums[v]);
      }
    }
  }
  float row[kVectors * kLanes];
  TENON_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    Store(row + v * kLanes, sums[v]);
  }
  FinishFloats(row, 0, 1, column, kVectors * kLanes, block.destination);
}

inline void RunFloatGemm(const GemmBlock& block) {
  int64_t column = block.first_column;
  if (block.rows == 1) {
    for (; column + kVectorPanels * kWide <= block.end_column; column += kVectorPanels * kWide) {
      MultiplyFloatVector(block, column);
    }
  }
  const RowTiles tiles(block.rows);
  for (; column < block.end_column; column += kWide) {
    const auto* weights = reinterpret_cast<const float*>(block.weights);
    MultiplyFloatPanel(block, tiles, column,
                       FloatPanel{weights + column * block.segments * block.segment_depth});
  }
}

inline constexpr GemmKernel kFloatGemm{
    kTileRows, kWide, FloatPackedBytes, PackFloatPanels, FloatScratchBytes, RunFloatGemm};

}  // namespace tenon::cpu::TENON_ISA

// The float GEMM. Weights are packed in panels of [depth][kPanelWidth], in the order of use. A
// piece of a panel stays in the first-level cache while every tile of the block passes over it, and
// the tiles fetch the next piece between them. Sums that are not finished wait in scratch.
#pragma once

#include "cpu/kernels/movement/transpose.h"
#include "cpu/kernels/products/lookahead.h"
#include "cpu/kernels/products/tile_activation.h"
#include "cpu/kernels/rows/byte_rows.h"
#include "cpu/kernels/rows/float_rows.h"
#include "cpu/kernels/tiling.h"

namespace tenon::cpu::TENON_ISA {

/// The depth of a piece: 16 KiB of weights, half of the smallest common first-level cache.
inline constexpr int64_t kFloatPieceDepth = 16 * 1024 / (kPanelWidth * sizeof(float));

/// Up to this depth, a tile is over before the lines that the one before it wrote have arrived.
inline constexpr int64_t kShallowDepth = 48;

/// Steps along the depth in one turn of a tile's loop. Fewer instructions leave more of a core to
/// its other thread.
inline constexpr int kFloatSteps = 4;

/// The lines that a turn asks for: half as many as it reads.
inline constexpr int kFloatTurnLines = kFloatSteps * sizeof(Floats) / kCacheLine;

/// One piece of one panel, for all the block's rows.
struct FloatPass {
  const void* const* pointers;
  int64_t rows;
  int64_t segments;
  /// The part of each segment, and where its whole turns end.
  int64_t offset;
  int64_t turns_end;
  int64_t end;
  const float* weights;
  uintptr_t prefetch;
  /// For each turn.
  int64_t prefetch_step;
  /// What the sums start from: the bias, with a stride of zero, or earlier sums.
  const float* initial;
  int64_t initial_stride;
  const float* residual;
  int64_t residual_stride;
  float* output;
  int64_t output_stride;
  TileActivation activation;
  /// The panel's first, and how many of its columns are stored.
  int64_t column;
  int64_t columns;
  /// Each tile asks for the lines that the next one will finish.
  bool fetches_rows;
  Lookahead* lookahead = nullptr;
};

template <int kRows, int kVectors>
struct FloatTiles {
  using Sums = Floats[kRows][kVectors];

  [[gnu::noinline]] static void Run(FloatPass& pass, int64_t first_row, int64_t count) {
    for (int64_t row = first_row; count > 0; --count, row += kRows) {
      if (pass.lookahead != nullptr) {
        LookAhead(*pass.lookahead,
                  kRows * kVectors * kLanes * pass.segments * (pass.end - pass.offset));
      }
      Sums sums;
      LoadTile(pass.initial + row * pass.initial_stride, pass.initial_stride, sums);
      if (pass.fetches_rows) {
        PrefetchRows(pass, row + kRows);
      }
      Accumulate(pass, row, sums);
      const FloatPass& rest = *Opaque(&pass);
      if (rest.activation.OnlyBounds() && rest.columns >= kVectors * kLanes) [[likely]] {
        Finish(rest, row, sums);
      } else {
        float spilled[kRows * kVectors * kLanes];
        StoreRows(spilled, kVectors * kLanes, sums);
        FinishApart(rest, row, spilled);
      }
    }
  }

  /// A panel's results are a line in each of many rows, which no processor fetches ahead by itself.
  [[gnu::always_inline]] static void PrefetchRows(const FloatPass& pass, int64_t row) {
    const auto fetch = [row](const float* rows, int64_t stride) __attribute__((always_inline)) {
      const uintptr_t step = stride * sizeof(float);
      const uintptr_t first = reinterpret_cast<uintptr_t>(rows) + row * step;
      TENON_UNROLL
      for (int r = 0; r < kRows; ++r) {
        PrefetchLines<DivideRoundingUp(kVectors * sizeof(Floats), kCacheLine)>(first + r * step);
      }
    };
    fetch(pass.output, pass.output_stride);
    if (pass.residual != nullptr && pass.residual != pass.output) {
      fetch(pass.residual, pass.residual_stride);
    }
  }

  [[gnu::always_inline]] static void Step(const float* const (&inputs)[kRows], int64_t k,
                                          const float* weights, Sums& sums) {
    Floats panel[kVectors];
    LoadVectors(weights, panel);
    TENON_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Floats input = Splat(inputs[r][k]);
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        AddProduct(sums[r][v], input, panel[v]);
      }
    }
  }

#if defined(TENON_MULTIPLIES_BY_LANE)
  template <int kStep>
  [[gnu::always_inline]] static void LaneStep(const Floats (&rows)[kRows], const float* weights,
                                              Sums& sums) {
    Floats panel[kVectors];
    LoadVectors(weights + kStep * kPanelWidth, panel);
    ForEachSum(sums,
               [&](Floats& sum, int r, int v) { AddLaneProduct<kStep>(sum, rows[r], panel[v]); });
  }

  /// One load brings all the turn's inputs of a row.
  [[gnu::always_inline]] static void Turn(const float* const (&inputs)[kRows], int64_t k,
                                          const float* weights, Sums& sums) {
    Floats rows[kRows];
    TENON_UNROLL
    for (int r = 0; r < kRows; ++r) {
      rows[r] = Load(inputs[r] + k);
    }
    LaneStep<0>(rows, weights, sums);
    LaneStep<1>(rows, weights, sums);
    LaneStep<2>(rows, weights, sums);
    LaneStep<3>(rows, weights, sums);
  }
#else
  [[gnu::always_inline]] static void Turn(const float* const (&inputs)[kRows], int64_t k,
                                          const float* weights, Sums& sums) {
    TENON_UNROLL
    for (int ahead = 0; ahead < kFloatSteps; ++ahead) {
      Step(inputs, k + ahead, weights + ahead * kPanelWidth, sums);
    }
  }
#endif

  /// It reads `pass` where it needs to, as copies would only be spilled.
  [[gnu::always_inline]] static void Accumulate(FloatPass& pass, int64_t row, Sums& sums) {
    const float* weights = pass.weights;
    const void* const* pointers = pass.pointers + row;
    uintptr_t prefetch = pass.prefetch;
    int64_t segments = pass.segments;
    do {
      const FloatPass& part = *Opaque(&pass);
      const float* inputs[kRows];
      TENON_UNROLL
      for (int r = 0; r < kRows; ++r) {
        inputs[r] = static_cast<const float*>(pointers[r]);
      }
      int64_t k = part.offset;
      for (; k != part.turns_end; k += kFloatSteps, weights += kFloatSteps * kPanelWidth) {
        PrefetchLines<kFloatTurnLines>(prefetch);
        prefetch += part.prefetch_step;
        Turn(inputs, k, weights, sums);
      }
      for (; k != part.end; ++k, weights = Opaque(weights + kPanelWidth)) {
        Step(inputs, k, weights, sums);
      }
      pointers += part.rows;
    } while (--segments != 0);
    pass.prefetch = prefetch;
  }

  [[gnu::always_inline]] static void StoreRows(float* output, int64_t stride, const Sums& sums) {
    TENON_UNROLL
    for (int r = 0; r < kRows; ++r) {
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        Store(output + v * kLanes, sums[r][v]);
      }
      output = Opaque(output + stride);
    }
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
    pass.activation.Bound(sums);
    StoreRows(pass.output + row * pass.output_stride, pass.output_stride, sums);
  }

  /// For what needs more registers than all the sums leave: a vector of columns at a time.
  [[gnu::noinline]] static void FinishApart(const FloatPass& pass, int64_t row,
                                            const float* spilled) {
    for (int first = 0; first < kVectors * kLanes; first += kLanes) {
      const int64_t lanes = pass.columns - first;
      Floats sums[kRows][1];
      TENON_UNROLL
      for (int r = 0; r < kRows; ++r) {
        sums[r][0] = Load(spilled + r * kVectors * kLanes + first);
      }
      if (pass.residual != nullptr) {
        PixelCursor residual(pass.residual, row * pass.residual_stride + first,
                             pass.residual_stride);
        TENON_UNROLL
        for (int r = 0; r < kRows; ++r) {
          sums[r][0] += LoadUpTo(residual.Next(), lanes);
        }
      }
      pass.activation.Apply(sums, pass.column + first, lanes);
      PixelCursor output(pass.output, row * pass.output_stride + first, pass.output_stride);
      TENON_UNROLL
      for (int r = 0; r < kRows; ++r) {
        StoreUpTo(output.Next(), sums[r][0], lanes);
      }
    }
  }
};

inline size_t FloatPackedBytes(int64_t columns, int64_t depth) {
  return DivideRoundingUp(columns, kPanelWidth) * depth * kPanelWidth * sizeof(float);
}

inline size_t FloatScratchBytes(int64_t rows, int64_t /*depth*/) {
  return rows * kPanelWidth * sizeof(float);
}

/// One of the matrix's strides is 1.
inline void PackFloatPanels(const WeightMatrix& weights, std::byte* packed) {
  const auto* source = static_cast<const float*>(weights.data);
  for (int64_t column = 0; column < weights.columns; column += kPanelWidth) {
    const int64_t count = Least(kPanelWidth, weights.columns - column);
    float* panel = reinterpret_cast<float*>(packed) +
                   (weights.first_column + column) * weights.whole_depth +
                   weights.first_depth * kPanelWidth;
    const float* first = source + column * weights.column_stride;
    if (count < kPanelWidth) {
      std::memset(panel, 0, weights.depth * kPanelWidth * sizeof(float));
    }
    if (weights.depth_stride == 1) {
      TransposeWords(
          {count, weights.depth, {first, weights.column_stride, false}, {}, panel, kPanelWidth});
    } else {
      MapFloats(
          {weights.depth, count, {first, weights.depth_stride, false}, {}, panel, kPanelWidth},
          [](Floats x) { return x; });
    }
  }
}

/// A panel whose weights are floats where they lie.
struct FloatPanel {
  static constexpr int64_t kStepBytes = kPanelWidth * sizeof(float);

  uintptr_t Address(int64_t k) const {
    return reinterpret_cast<uintptr_t>(weights + k * kPanelWidth);
  }
  const float* Piece(int64_t first, int64_t /*count*/) const {
    return weights + first * kPanelWidth;
  }

  const float* weights;
};

/// Multiplies a block's rows by one panel after another.
template <class Panel>
class FloatPanelLoop {
 public:
  explicit FloatPanelLoop(const GemmBlock& block)
      : block_(block),
        tiles_(block.rows),
        activation_(block.destination),
        piece_segments_(block.segments),
        piece_depth_(block.segment_depth) {
    // A piece is several whole segments, or a part of one.
    if (block.segment_depth * block.segments > kFloatPieceDepth) {
      const int64_t parts = DivideRoundingUp(block.segment_depth, kFloatPieceDepth);
      piece_segments_ = Most(1, kFloatPieceDepth / block.segment_depth);
      piece_depth_ = DivideRoundingUp(block.segment_depth, parts * kFloatSteps) * kFloatSteps;
    }
    pass_.rows = block.rows;
    pass_.lookahead = block.lookahead;
    pass_.prefetch_step = DivideRoundingUp(Panel::kStepBytes * kFloatSteps, tiles_.count);
    pass_.residual_stride = block.destination.residual_stride;
    if (block.streams_rows && block.segments == 1) {
      FetchNextBlock();
    }
  }

  void Multiply(int64_t column, const Panel& panel) {
    const int64_t columns = Least(kPanelWidth, block_.end_column - column);
    const auto bias = LoadHalves<Floats>(block_.destination.bias, column, columns);
    Store(bias_, bias.low);
    Store(bias_ + kLanes, bias.high);
    pass_.initial = bias_;
    pass_.initial_stride = 0;
    pass_.column = column;
    for (int64_t segment = 0; segment < block_.segments; segment += piece_segments_) {
      pass_.pointers = block_.pointers + segment * block_.rows;
      pass_.segments = Least(piece_segments_, block_.segments - segment);
      for (pass_.offset = 0; pass_.offset < block_.segment_depth; pass_.offset += piece_depth_) {
        const int64_t length = Least(piece_depth_, block_.segment_depth - pass_.offset);
        pass_.end = pass_.offset + length;
        pass_.turns_end = pass_.end - length % kFloatSteps;
        const bool is_last =
            segment + pass_.segments == block_.segments && pass_.end == block_.segment_depth;
        (is_last && activation_.IsComplete()) ? AimAtOutput(columns) : AimAtScratch();
        const int64_t first = segment * block_.segment_depth + pass_.offset;
        pass_.weights = panel.Piece(first, pass_.segments * length);
        if (fetches_weights_) {
          pass_.prefetch = panel.Address(first + pass_.segments * length);
        }
        RunTiles<FloatTiles>(tiles_, columns, pass_);
        pass_.initial = Sums();
        pass_.initial_stride = kPanelWidth;
      }
    }
    if (!activation_.IsComplete()) {
      FinishFloats(Sums(), kPanelWidth, block_.rows, column, columns, block_.destination);
    }
  }

 private:
  float* Sums() const { return reinterpret_cast<float*>(block_.scratch); }

  /// If the rows follow one another, the tiles ask for as many more, in place of the weights.
  void FetchNextBlock() {
    const auto* first = static_cast<const float*>(block_.pointers[0]);
    const auto* last = static_cast<const float*>(block_.pointers[block_.rows - 1]);
    const uintptr_t row_bytes = block_.segment_depth * sizeof(float);
    const uintptr_t end = reinterpret_cast<uintptr_t>(last) + row_bytes;
    if (end - reinterpret_cast<uintptr_t>(first) == block_.rows * row_bytes) {
      const int64_t panels = DivideRoundingUp(block_.end_column - block_.first_column, kPanelWidth);
      fetches_weights_ = false;
      pass_.prefetch = end;
      pass_.prefetch_step = DivideRoundingUp(kTileRows * kFloatSteps * sizeof(float), panels);
    }
  }

  void AimAtScratch() {
    pass_.residual = nullptr;
    pass_.output = Sums();
    pass_.output_stride = kPanelWidth;
    pass_.fetches_rows = false;
    pass_.activation = {};
    pass_.columns = kPanelWidth;
  }

  void AimAtOutput(int64_t columns) {
    const Destination& to = block_.destination;
    pass_.residual =
        to.residual == nullptr ? nullptr : static_cast<const float*>(to.residual) + pass_.column;
    pass_.output = static_cast<float*>(to.output) + pass_.column;
    pass_.output_stride = to.output_stride;
    pass_.fetches_rows =
        block_.streams_rows || block_.segments * block_.segment_depth <= kShallowDepth;
    pass_.activation = activation_;
    pass_.columns = columns;
  }

  const GemmBlock& block_;
  RowTiles tiles_;
  TileActivation activation_;
  int64_t piece_segments_;
  int64_t piece_depth_;
  bool fetches_weights_ = true;
  FloatPass pass_;
  float bias_[kPanelWidth];
};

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
    for (int64_t k = 0; k < block.segment_depth; ++k, weights += kPanelWidth) {
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const float* panel = weights + v / 2 * depth * kPanelWidth;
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
    for (; column + kVectorPanels * kPanelWidth <= block.end_column;
         column += kVectorPanels * kPanelWidth) {
      MultiplyFloatVector(block, column);
    }
  }
  FloatPanelLoop<FloatPanel> loop(block);
  for (; column < block.end_column; column += kPanelWidth) {
    const auto* weights = reinterpret_cast<const float*>(block.weights);
    loop.Multiply(column, {weights + column * block.segments * block.segment_depth});
  }
}

inline constexpr GemmKernel kFloatGemm{kTileRows,       kPanelWidth,       FloatPackedBytes,
                                       PackFloatPanels, FloatScratchBytes, RunFloatGemm,
                                       kPanelWidth};

}  // namespace tenon::cpu::TENON_ISA

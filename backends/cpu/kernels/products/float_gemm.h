// The float GEMM. Weights are packed in panels of [depth][kPanelWidth], in the order of use. A
// piece of a panel stays in the first-level cache while every tile of the block passes over it, and
// the tiles fetch the next piece between them. Sums that are not finished wait in scratch.
#pragma once

#include "cpu/kernels/movement/transpose.h"
#include "cpu/kernels/products/float_tiles.h"

namespace tenon::cpu::TENON_ISA {

/// The depth of a piece: 16 KiB of weights, half of the smallest common first-level cache.
inline constexpr int64_t kFloatPieceDepth = 16 * 1024 / (kPanelWidth * sizeof(float));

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

/// With 32 registers, a tile of six rows and two panels takes a seventh fewer instructions for each
/// product, and reads the rows half as often. Its piece is as deep, and so twice as large.
inline constexpr int kTwoPanelRows = 6;

/// Multiplies a block's rows by `kPanels` panels after another.
template <class Panel, int kPanels = 1>
class FloatPanelLoop {
 public:
  static constexpr int kWidth = kPanels * kPanelWidth;

  explicit FloatPanelLoop(const GemmBlock& block)
      : block_(block),
        tiles_(block.rows, kPanels == 2 ? kTwoPanelRows : kTileRows),
        activation_(block.destination),
        piece_segments_(block.segments),
        piece_depth_(block.segment_depth),
        fetches_rows_(block.streams_rows || block.segments * block.segment_depth <= kShallowDepth) {
    // A piece is several whole segments, or a part of one.
    if (block.segment_depth * block.segments > kFloatPieceDepth) {
      const int64_t parts = DivideRoundingUp(block.segment_depth, kFloatPieceDepth);
      piece_segments_ = Most(1, kFloatPieceDepth / block.segment_depth);
      piece_depth_ = DivideRoundingUp(block.segment_depth, parts * kFloatSteps) * kFloatSteps;
    }
    pass_.rows = block.rows;
    pass_.lookahead = block.lookahead;
    pass_.prefetch_step = DivideRoundingUp(Panel::kStepBytes * kFloatSteps, tiles_.count);
    pass_.panel_stride = block.segments * block.segment_depth * kPanelWidth;
    if (kPanels == 1 && block.streams_rows && block.segments == 1) {
      FetchNextBlock();
    }
  }

  void Multiply(int64_t column, const Panel& panel) {
    const int64_t columns = Least(kWidth, block_.end_column - column);
    pass_.column = column;
    pass_.StartFromBias(block_, kWidth, bias_);
    for (int64_t segment = 0; segment < block_.segments; segment += piece_segments_) {
      pass_.pointers = block_.pointers + segment * block_.rows;
      pass_.segments = Least(piece_segments_, block_.segments - segment);
      for (pass_.offset = 0; pass_.offset < block_.segment_depth; pass_.offset += piece_depth_) {
        const int64_t length = Least(piece_depth_, block_.segment_depth - pass_.offset);
        pass_.end = pass_.offset + length;
        pass_.turns_end = pass_.end - length % kFloatSteps;
        const bool is_last =
            segment + pass_.segments == block_.segments && pass_.end == block_.segment_depth;
        (is_last && activation_.IsComplete()) ? pass_.AimAtOutput(block_, activation_, kWidth)
                                              : pass_.AimAtSums(Sums(), kWidth);
        pass_.fetched = is_last && fetches_rows_ ? &block_.destination : nullptr;
        const int64_t first = segment * block_.segment_depth + pass_.offset;
        pass_.weights = panel.Piece(first, pass_.segments * length);
        if (fetches_weights_) {
          pass_.prefetch = panel.Address(first + pass_.segments * length);
        }
        if constexpr (kPanels == 2) {
          // The piece that follows the first panel's last is the second panel's own.
          pass_.prefetch += is_last ? pass_.panel_stride * sizeof(float) : 0;
          RunTilesOf<FloatTiles, 4, kTwoPanelRows>(tiles_, pass_);
        } else {
          RunTiles<FloatTiles>(tiles_, columns, pass_);
        }
        pass_.StartFromSums(Sums(), kWidth);
      }
    }
    if (!activation_.IsComplete()) {
      FinishFloats(Sums(), kWidth, block_.rows, column, columns, block_.destination);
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

  const GemmBlock& block_;
  RowTiles tiles_;
  TileActivation activation_;
  int64_t piece_segments_;
  int64_t piece_depth_;
  bool fetches_rows_;
  bool fetches_weights_ = true;
  FloatPass pass_;
  float bias_[kWidth];
};

/// One row has too few sums in a panel to hide the latency of a multiply-add, so it takes several.
inline constexpr int kVectorPanels = 4;

/// The last of the panels may be a part of one.
template <int kPanels = kVectorPanels>
void MultiplyFloatVector(const GemmBlock& block, int64_t column) {
  constexpr int kVectors = 2 * kPanels;
  const int64_t columns = Least(kPanels * kPanelWidth, block.end_column - column);
  if constexpr (kPanels > 1) {
    if (columns <= (kPanels - 1) * kPanelWidth) {
      return MultiplyFloatVector<kPanels - 1>(block, column);
    }
  }
  const int64_t depth = block.segments * block.segment_depth;
  const float* weights = reinterpret_cast<const float*>(block.weights) + column * depth;
  const auto* bias = static_cast<const float*>(block.destination.bias);
  Floats sums[kVectors];
  TENON_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    sums[v] = bias == nullptr || v * kLanes >= columns
                  ? Floats{}
                  : LoadUpTo(bias + column + v * kLanes, columns - v * kLanes);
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
  FinishFloats(row, 0, 1, column, columns, block.destination);
}

inline void RunFloatGemm(const GemmBlock& block) {
  int64_t column = block.first_column;
  if (block.rows == 1) {
    for (; column < block.end_column; column += kVectorPanels * kPanelWidth) {
      MultiplyFloatVector(block, column);
    }
    return;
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

/// What is too narrow to fill most of two panels takes the usual tile. The bits are the same.
template <int kPanels>
void RunTwoPanelGemm(const GemmBlock& block) {
  const auto* weights = reinterpret_cast<const float*>(block.weights);
  FloatPanelLoop<FloatPanel, kPanels> loop(block);
  GemmBlock rest = block;
  for (int64_t& column = rest.first_column; block.end_column - column > kPanelWidth + kLanes;
       column += kPanels * kPanelWidth) {
    loop.Multiply(column, {weights + column * block.segments * block.segment_depth});
  }
  if (rest.first_column < rest.end_column) {
    RunFloatGemm(rest);
  }
}

template <bool kSuits = kLanes == 16>
constexpr GemmKernel TwoPanelGemm() {
  GemmKernel kernel{};
  if constexpr (kSuits) {
    kernel = kFloatGemm;
    kernel.tile_rows = kTwoPanelRows;
    kernel.scratch_bytes = [](int64_t rows, int64_t depth) {
      return 2 * FloatScratchBytes(rows, depth);
    };
    kernel.run = RunTwoPanelGemm<2>;
  }
  return kernel;
}

}  // namespace tenon::cpu::TENON_ISA

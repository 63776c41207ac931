// The exact 8-bit GEMM for processors that multiply pairs of int16. A block's rows are widened
// once, less their zero point. Weights stay bytes in memory, and are widened a piece of a panel at
// a time.
//
// A packed panel is two rows of `Shorts` with each column's zero point, then
// [quads][kPanelWidth][4] signed bytes. A quad is four steps along the depth, in the order 0, 2, 1,
// 3, so that the low bytes of its halves are its first pair and the high bytes its second. Past the
// depth, weights are zero points.
#pragma once

#include "cpu/kernels/products/byte_inputs.h"
#include "cpu/kernels/products/quad_panels.h"
#include "cpu/kernels/rows/integer_sums.h"
#include "cpu/kernels/stops.h"

namespace tenon::cpu::TENON_ISA {

/// Quads in a piece: 16 KiB once they are widened.
inline constexpr int64_t kPieceQuads = 16 * 1024 / (2 * kPanelWidth * sizeof(int32_t));
inline constexpr int64_t kPanelHeaderBytes = 2 * sizeof(Shorts);

/// Adds the products of one pair of inputs with a row of widened weights.
template <int kVectors>
[[gnu::always_inline]] inline void AddSharedPairs(Ints (&sums)[kVectors], int32_t pair, Ints low,
                                                  [[maybe_unused]] Ints high) {
#if defined(TENON_MULTIPLIES_BY_LANE)
  const Ints inputs = InFirstLane(pair);
  AddLanePairProducts<0>(sums[0], inputs, low);
  if constexpr (kVectors == 2) {
    AddLanePairProducts<0>(sums[1], inputs, high);
  }
#else
  if constexpr (kVectors == 2) {
    AddPairProductsTwice(sums, SplatInts(pair), low, high);
  } else {
    sums[0] = AddPairProducts(sums[0], SplatInts(pair), low);
  }
#endif
}

/// One piece of one panel, for all the block's rows. Inputs and weights are pairs of int16.
struct PairPass {
  const int32_t* inputs;
  int64_t input_stride;
  const int32_t* weights;
  /// What the sums start from: the bias, with a stride of zero, or earlier sums.
  const int32_t* initial;
  int64_t initial_stride;
  SumTarget target;
  int64_t quads = 0;
  uintptr_t prefetch = 0;
  /// For each quad.
  int64_t prefetch_step = 0;
  /// In place of `inputs`, for `kInWindows`: each row's first element, and the way to each quad.
  const int16_t* const* windows = nullptr;
  const int32_t* offsets = nullptr;
};

template <bool kInWindows, int kRows, int kVectors>
struct PairTilesOf {
  using Sums = Ints[kRows][kVectors];

  [[gnu::noinline]] static void Run(PairPass& pass, int64_t first_row, int64_t count) {
    for (int64_t row = first_row; count > 0; --count, row += kRows) {
      Sums sums;
      LoadTile(pass.initial + row * pass.initial_stride, pass.initial_stride, sums);
      kInWindows ? AccumulateWindows(pass, row, sums) : Accumulate(pass, row, sums);
      FinishTile(pass.target, row, sums);
    }
  }

  [[gnu::always_inline]] static void Accumulate(PairPass& pass, int64_t row, Sums& sums) {
    // Each points past its row's piece, so that one index counts up to zero for all.
    const int32_t* inputs[kRows];
    inputs[0] = pass.inputs + row * pass.input_stride + 2 * pass.quads;
    TENON_UNROLL
    for (int r = 1; r < kRows; ++r) {
      inputs[r] = Opaque(inputs[r - 1] + pass.input_stride);
    }
    const int32_t* weights = pass.weights;
    uintptr_t prefetch = pass.prefetch;
    const int64_t step = pass.prefetch_step;
    int64_t pair = -2 * pass.quads;
    do {
      Prefetch(prefetch);
      Step(inputs, pair, weights, sums);
      Step(inputs, pair + 1, weights + kPanelWidth, sums);
      weights += 2 * kPanelWidth;
      prefetch += step;
    } while ((pair += 2) != 0);
    pass.prefetch = prefetch;
  }

  [[gnu::always_inline]] static void AccumulateWindows(PairPass& pass, int64_t row, Sums& sums) {
    const int16_t* inputs[kRows];
    TENON_UNROLL
    for (int r = 0; r < kRows; ++r) {
      inputs[r] = pass.windows[row + r];
    }
    const int32_t* weights = pass.weights;
    uintptr_t prefetch = pass.prefetch;
    const int32_t* offset = pass.offsets;
    const int32_t* const end = offset + pass.quads;
    do {
      Prefetch(prefetch);
      const int64_t at = *offset;
      Step(inputs, at, weights, sums);
      Step(inputs, at + 2, weights + kPanelWidth, sums);
      weights += 2 * kPanelWidth;
      prefetch += pass.prefetch_step;
    } while (++offset != end);
    pass.prefetch = prefetch;
  }

  template <class Element>
  [[gnu::always_inline]] static void Step(const Element* const (&inputs)[kRows], int64_t at,
                                          const int32_t* weights, Sums& sums) {
    const Ints low = Load<Ints>(weights);
    const Ints high = Load<Ints>(weights + (kVectors - 1) * kLanes);
    TENON_UNROLL
    for (int r = 0; r < kRows; ++r) {
      AddSharedPairs(sums[r], Load<int32_t>(inputs[r] + at), low, high);
    }
  }
};

template <int kRows, int kVectors>
using PairTiles = PairTilesOf<false, kRows, kVectors>;
template <int kRows, int kVectors>
using PairWindowTiles = PairTilesOf<true, kRows, kVectors>;

inline int64_t PairPanelBytes(int64_t depth) {
  return kPanelHeaderBytes + DivideRoundingUp(depth, 4) * kQuadBytes;
}

inline size_t PairPackedBytes(int64_t columns, int64_t depth) {
  return DivideRoundingUp(columns, kPanelWidth) * PairPanelBytes(depth);
}

/// Puts the four bytes of each word in the order 0, 2, 1, 3.
struct PairOrder {
  template <class Words>
  static Words Of(Words words) {
    return (words & 0xFF0000FFU) | (words >> 8 & 0xFF00U) | (words << 8 & 0xFF0000U);
  }
};

inline void PackPairPanels(const WeightMatrix& weights, std::byte* packed) {
  for (int64_t first = 0; first < weights.columns; first += kPanelWidth) {
    AllowStopAtPart(first / kPanelWidth, kPanelWidth * weights.depth);
    auto* panel = reinterpret_cast<uint8_t*>(packed) +
                  PairPackedBytes(weights.first_column + first, weights.whole_depth);
    if (weights.first_depth == 0) {
      Store(panel, ZeroPointPairs(weights, first));
    }
    PackQuadPanel<PairOrder>(weights, first,
                             panel + kPanelHeaderBytes + weights.first_depth * kPanelWidth);
  }
}

/// A piece of a panel. Its size is fixed, so it lies on the stack, which all contexts share.
struct alignas(kCacheLine) WidenedPiece {
  int32_t pairs[kPieceQuads * 2 * kPanelWidth];
};

/// The parts of a block's scratch, as offsets in bytes. Sums come first.
struct PairScratch {
  PairScratch(int64_t rows, int64_t depth)
      : inputs(rows * kPanelWidth * sizeof(int32_t)),
        end(inputs + rows * DivideRoundingUp(depth, 4) * 4 * sizeof(int16_t)) {}

  int64_t inputs;
  int64_t end;
};

inline size_t PairScratchBytes(int64_t rows, int64_t depth) {
  return PairScratch(rows, depth).end;
}

/// The last piece of a segment overlaps the one before, so that nothing past its end is read.
inline void WidenRows(const GemmBlock& block, int16_t* widened) {
  const ByteFormat format = block.destination.integers->input;
  const Widener widen(format);
  const int64_t count = block.segment_depth;
  if (count >= kPanelWidth) {
    ForEachSegment<4>(block, widened, [=](const uint8_t* source, int16_t* target) {
      for (int64_t k = 0; k < count - kPanelWidth; k += kPanelWidth) {
        Store(target + k, widen.ToShorts(Load<Bytes>(source + k)));
      }
      Store(target + count - kPanelWidth,
            widen.ToShorts(Load<Bytes>(source + count - kPanelWidth)));
    });
  } else if (count >= kLanes) {
    ForEachSegment<4>(block, widened, [=](const uint8_t* source, int16_t* target) {
      const Shorts first = widen.ToShorts(LoadHalf(source));
      const Shorts last = widen.ToShorts(LoadHalf(source + count - kLanes));
      std::memcpy(target, &first, sizeof(first) / 2);
      std::memcpy(target + count - kLanes, &last, sizeof(last) / 2);
    });
  } else {
    ForEachSegment<4>(block, widened, [=](const uint8_t* source, int16_t* target) {
      for (int64_t k = 0; k < count; ++k) {
        Store(target + k, static_cast<int16_t>((source[k] ^ format.flip) - format.offset));
      }
    });
  }
}

/// The two pairs of one vector's columns in a quad, as `AddSharedPairs` takes them.
inline Halves<Ints> WidenQuad(const uint8_t* bytes, Shorts zero_points) {
  const Halves<Ints> pairs = CenterQuads(bytes, zero_points);
#if defined(TENON_MULTIPLIES_BY_LANE)
  return {ArrangePairs(pairs.low), ArrangePairs(pairs.high)};
#else
  return pairs;
#endif
}

/// Widens some quads of a panel to [pairs][kPanelWidth][2] int16.
inline void WidenPiece(const uint8_t* panel, int64_t first_quad, int64_t quads, int32_t* widened) {
  const auto zero_points = LoadBoth<Shorts>(panel);
  const uint8_t* weights = panel + kPanelHeaderBytes + first_quad * kQuadBytes;
  for (; quads > 0; --quads, weights += kQuadBytes, widened += 2 * kPanelWidth) {
    const Halves<Ints> low = WidenQuad(weights, zero_points.low);
    const Halves<Ints> high = WidenQuad(weights + kQuadBytes / 2, zero_points.high);
    Store(widened, low.low);
    Store(widened + kLanes, high.low);
    Store(widened + kPanelWidth, low.high);
    Store(widened + kPanelWidth + kLanes, high.high);
  }
}

/// With one row each weight is used once, so it is widened on its way to the multiplier.
inline void MultiplyPairVector(const PairPass& pass, const uint8_t* panel) {
  const auto zero_points = LoadBoth<Shorts>(panel);
  Ints sums[1][2];
  LoadTile(pass.initial, 0, sums);
  const uint8_t* weights = panel + kPanelHeaderBytes;
  for (int64_t pair = 0; pair < pass.input_stride; pair += 2, weights += kQuadBytes) {
    const Halves<Ints> low = WidenQuad(weights, zero_points.low);
    const Halves<Ints> high = WidenQuad(weights + kQuadBytes / 2, zero_points.high);
    AddSharedPairs(sums[0], pass.inputs[pair], low.low, high.low);
    AddSharedPairs(sums[0], pass.inputs[pair + 1], low.high, high.high);
  }
  FinishTile(pass.target, 0, sums);
}

template <bool kInWindows>
void MultiplyPairPanel(PairPass& pass, const RowTiles& tiles, const uint8_t* panel,
                       int32_t* widened) {
  uint8_t* const output = pass.target.output;
  const bool is_plain = pass.target.is_plain;
  const int64_t quads = pass.input_stride / 2;
  pass.prefetch_step = DivideRoundingUp(kQuadBytes, tiles.count);
  for (int64_t done = 0; done < quads; done += pass.quads) {
    pass.quads = Least(quads - done, kPieceQuads);
    WidenPiece(panel, done, pass.quads, widened);
    pass.prefetch =
        reinterpret_cast<uintptr_t>(panel + kPanelHeaderBytes + (done + pass.quads) * kQuadBytes);
    const bool is_last = done + pass.quads == quads;
    pass.target.output = is_last ? output : nullptr;
    pass.target.is_plain = is_last && is_plain;
    if constexpr (kInWindows) {
      RunTiles<PairWindowTiles>(tiles, pass.target.columns, pass);
      pass.offsets += pass.quads;
    } else {
      RunTiles<PairTiles>(tiles, pass.target.columns, pass);
      pass.inputs += 2 * pass.quads;
    }
    pass.initial = pass.target.sums;
    pass.initial_stride = kPanelWidth;
  }
}

/// Multiplies the block's rows once they are widened: those in its scratch, or `windows`.
template <bool kInWindows>
void MultiplyPairPanels(const GemmBlock& block, const int16_t* const* windows = nullptr,
                        const int32_t* offsets = nullptr) {
  const Destination& to = block.destination;
  const int64_t depth = block.segments * block.segment_depth;
  const PairScratch parts(block.rows, depth);
  WidenedPiece widened;
  auto* sums = reinterpret_cast<int32_t*>(block.scratch);
  const RowTiles tiles(block.rows);
  for (int64_t column = block.first_column; column < block.end_column; column += kPanelWidth) {
    const int64_t columns = Least(kPanelWidth, block.end_column - column);
    int32_t bias[kPanelWidth];
    Store(bias, LoadHalves<Ints>(to.bias, column, columns));
    PairPass pass{.inputs = reinterpret_cast<const int32_t*>(block.scratch + parts.inputs),
                  .input_stride = 2 * DivideRoundingUp(depth, 4),
                  .weights = widened.pairs,
                  .initial = bias,
                  .initial_stride = 0,
                  .target = {sums, to, column, columns},
                  .windows = windows,
                  .offsets = offsets};
    const uint8_t* panel = reinterpret_cast<const uint8_t*>(block.weights) +
                           column / kPanelWidth * PairPanelBytes(depth);
    if (!kInWindows && block.rows == 1) {
      pass.target.is_plain = false;
      MultiplyPairVector(pass, panel);
    } else {
      MultiplyPairPanel<kInWindows>(pass, tiles, panel, widened.pairs);
    }
  }
}

inline void RunPairGemm(const GemmBlock& block) {
  const PairScratch parts(block.rows, block.segments * block.segment_depth);
  WidenRows(block, reinterpret_cast<int16_t*>(block.scratch + parts.inputs));
  MultiplyPairPanels<false>(block);
}

inline constexpr GemmKernel kPairGemm{kTileRows,      kPanelWidth,      PairPackedBytes,
                                      PackPairPanels, PairScratchBytes, RunPairGemm,
                                      kPanelWidth};

}  // namespace tenon::cpu::TENON_ISA

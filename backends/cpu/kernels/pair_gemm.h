// The exact 8-bit GEMM for processors that multiply pairs of int16. A block's rows are widened
// once, less their zero point. Weights stay bytes in memory, and are widened a piece of a panel at
// a time.
//
// A packed panel is two rows of `Shorts` with each column's offset, then [pairs][kWide][2] bytes.
#pragma once

#include "cpu/kernels/byte_rows.h"
#include "cpu/kernels/tiling.h"

namespace tenon::cpu::TENON_ISA {

/// Pairs in a piece: 16 KiB once they are widened.
inline constexpr int64_t kPiecePairs = 16 * 1024 / (kWide * sizeof(int32_t));
inline constexpr int64_t kPanelHeaderBytes = 2 * sizeof(Shorts);

/// One piece of one panel, for all the block's rows.
struct PairPass {
  const int32_t* inputs;
  int64_t input_stride;
  int64_t pairs;
  const int32_t* weights;
  uintptr_t prefetch;
  /// Lines for each tile to fetch.
  int64_t prefetch_lines;
  /// What the sums start from: the bias, with a stride of zero, or earlier sums.
  const int32_t* initial;
  int64_t initial_stride;
  int32_t* sums;
  /// Null until the last piece. Rows have room for all the tile's columns.
  uint8_t* output;
  int64_t output_stride;
  Halves<Floats> scales;
  Narrower narrow;
};

template <int kRows, int kVectors>
struct PairTiles {
  using Sums = Ints[kRows][kVectors];

  [[gnu::noinline]] static void Run(PairPass& pass, int64_t first_row, int64_t count) {
    // Each points past its row's piece, so that one index counts up to zero for all.
    const int32_t* inputs[kRows];
    TENON_UNROLL
    for (int r = 0; r < kRows; ++r) {
      inputs[r] = pass.inputs + (first_row + r) * pass.input_stride + pass.pairs;
    }
    const int64_t step = kRows * pass.input_stride;
    for (int64_t row = first_row; count > 0; --count, row += kRows) {
      for (int64_t line = 0; line < pass.prefetch_lines; ++line, pass.prefetch += kCacheLine) {
        Prefetch(pass.prefetch);
      }
      Sums sums;
      const int32_t* initial = pass.initial + row * pass.initial_stride;
      TENON_UNROLL
      for (int r = 0; r < kRows; ++r) {
        TENON_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          sums[r][v] = Load<Ints>(initial + v * kLanes);
        }
        initial = Opaque(initial + pass.initial_stride);
      }
      Accumulate(pass, inputs, sums);
      Finish(pass, row, sums);
      TENON_UNROLL
      for (const int32_t*& input : inputs) {
        input = Opaque(input + step);
      }
    }
  }

  [[gnu::always_inline]] static void Accumulate(const PairPass& pass, const int32_t* const* inputs,
                                                Sums& sums) {
    const int32_t* weights = pass.weights;
    int64_t pair = -pass.pairs;
    do {
      Ints panel[kVectors];
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        panel[v] = Load<Ints>(weights + v * kLanes);
      }
      TENON_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const Ints input = SplatInts(inputs[r][pair]);
        TENON_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          sums[r][v] = AddPairProducts(sums[r][v], input, panel[v]);
        }
      }
      weights += kWide;
    } while (++pair != 0);
  }

  [[gnu::always_inline]] static void Finish(const PairPass& pass, int64_t row, Sums& sums) {
    if (pass.output == nullptr) {
      int32_t* unfinished = pass.sums + row * kWide;
      TENON_UNROLL
      for (int r = 0; r < kRows; ++r) {
        TENON_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          Store(unfinished + r * kWide + v * kLanes, sums[r][v]);
        }
      }
      return;
    }
    const int64_t stride = pass.output_stride;
    uint8_t* output = pass.output + row * stride;
    TENON_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Bytes bytes = pass.narrow(Scale({sums[r][0], sums[r][kVectors - 1]}, pass.scales));
      std::memcpy(output, &bytes, kVectors * kLanes);
      output = Opaque(output + stride);
    }
  }
};

inline int64_t PairPanelBytes(int64_t depth) {
  return kPanelHeaderBytes + Blocks(depth, 2) * 2 * kWide;
}

inline size_t PairPackedBytes(int64_t columns, int64_t depth) {
  return Blocks(columns, kWide) * PairPanelBytes(depth);
}

inline void PackPairPanels(const WeightMatrix& matrix, std::byte* packed) {
  const WeightMatrix weights = matrix;
  const int64_t panel_bytes = PairPanelBytes(weights.depth);
  for (int64_t column = 0; column < weights.columns; ++column) {
    const int64_t lane = column % kWide;
    auto* panel = reinterpret_cast<uint8_t*>(packed) + column / kWide * panel_bytes;
    if (lane == 0) {
      std::memset(panel, 0, panel_bytes);
    }
    const ByteFormat format = weights.formats[column];
    Store(panel + lane * sizeof(int32_t), format.offset * 0x10001);
    const uint8_t* source =
        static_cast<const uint8_t*>(weights.data) + column * weights.column_stride;
    uint8_t* target = panel + kPanelHeaderBytes + 2 * lane;
    int64_t k = 0;
    if (weights.depth_stride == 1) {
      for (; k + 2 <= weights.depth; k += 2) {
        Store(target + k * kWide,
              static_cast<uint16_t>(Load<uint16_t>(source + k) ^ format.flip * 0x101));
      }
    }
    for (; k < weights.depth; ++k) {
      target[k / 2 * 2 * kWide + k % 2] = source[k * weights.depth_stride] ^ format.flip;
    }
  }
}

/// The parts of a block's scratch, as offsets in bytes. Widened weights come first.
struct PairScratch {
  PairScratch(int64_t rows, int64_t depth)
      : sums(Least(Blocks(depth, 2), kPiecePairs) * kWide * sizeof(int32_t)),
        bytes(sums + rows * kWide * sizeof(int32_t)),
        inputs(bytes + Blocks(rows * kWide, kCacheLine) * kCacheLine),
        end(inputs + rows * Blocks(depth, 2) * sizeof(int32_t)) {}

  int64_t sums;
  int64_t bytes;
  int64_t inputs;
  int64_t end;
};

inline size_t PairScratchBytes(int64_t rows, int64_t depth) {
  return PairScratch(rows, depth).end;
}

/// Calls `widen(source, target)` for each segment of each row.
template <class Widen>
void ForEachSegment(const GemmBlock& block, int16_t* widened, const Widen widen) {
  const int64_t count = block.segment_depth;
  const int64_t stride = Blocks(count * block.segments, 2) * 2;
  const void* const* pointer = block.pointers;
  for (int64_t segment = 0; segment < block.segments; ++segment) {
    int16_t* target = widened + segment * count;
    for (const void* const* end = pointer + block.rows; pointer != end; target += stride) {
      widen(static_cast<const uint8_t*>(*pointer++), target);
    }
  }
  for (int64_t row = 1; count * block.segments < stride && row <= block.rows; ++row) {
    Store(widened + row * stride - 1, int16_t{0});
  }
}

/// The last piece of a segment overlaps the one before, so that nothing past its end is read.
inline void WidenRows(const GemmBlock& block, int16_t* widened) {
  const ByteFormat format = block.destination.integers->input;
  const Widener widen(format);
  const int64_t count = block.segment_depth;
  if (count >= kWide) {
    ForEachSegment(block, widened, [=](const uint8_t* source, int16_t* target) {
      for (int64_t k = 0; k < count - kWide; k += kWide) {
        Store(target + k, widen.ToShorts(Load<Bytes>(source + k)));
      }
      Store(target + count - kWide, widen.ToShorts(Load<Bytes>(source + count - kWide)));
    });
  } else if (count >= kLanes) {
    ForEachSegment(block, widened, [=](const uint8_t* source, int16_t* target) {
      const Shorts first = widen.ToShorts(LoadHalf(source));
      const Shorts last = widen.ToShorts(LoadHalf(source + count - kLanes));
      std::memcpy(target, &first, sizeof(first) / 2);
      std::memcpy(target + count - kLanes, &last, sizeof(last) / 2);
    });
  } else {
    ForEachSegment(block, widened, [=](const uint8_t* source, int16_t* target) {
      for (int64_t k = 0; k < count; ++k) {
        Store(target + k, static_cast<int16_t>((source[k] ^ format.flip) - format.offset));
      }
    });
  }
}

/// Vector `half` of one pair's weights, less their zero points.
inline Ints WidenPair(const Halves<Shorts>& offsets, const uint8_t* pair, int half) {
  return reinterpret_cast<Ints>(Widen(Load<Bytes>(pair + half * kWide)) -
                                (half == 0 ? offsets.low : offsets.high));
}

/// Applies the residual, if any, to narrowed sums in rows of `kWide`, and stores them.
inline void FinishBytes(const uint8_t* bytes, int64_t rows, int64_t column, int64_t columns,
                        const Destination& to) {
  Rows pass{rows,
            columns,
            {bytes, kWide, false},
            {},
            static_cast<uint8_t*>(to.output) + column,
            to.output_stride};
  if (to.residual != nullptr) {
    pass.b = {static_cast<const uint8_t*>(to.residual) + column, to.residual_stride, false};
    CombineBytes(to.integers->add, pass);
  } else {
    ForEachWide<uint8_t, uint8_t>(pass, [](const uint8_t* input, uint8_t* output, int64_t left) {
      CopyFew<kLanes>(output, input, left);
    });
  }
}

/// With one row each weight is used once, so it is widened on its way to the multiplier.
inline void MultiplyPairVector(const PairPass& pass, const uint8_t* panel, uint8_t* output) {
  const auto offsets = Load<Halves<Shorts>>(panel);
  auto sums = Load<Halves<Ints>>(pass.initial);
  const uint8_t* weights = panel + kPanelHeaderBytes;
  for (int64_t pair = 0; pair < pass.input_stride; ++pair, weights += 2 * kWide) {
    const Ints input = SplatInts(pass.inputs[pair]);
    sums.low = AddPairProducts(sums.low, input, WidenPair(offsets, weights, 0));
    sums.high = AddPairProducts(sums.high, input, WidenPair(offsets, weights, 1));
  }
  Store(output, pass.narrow(Scale(sums, pass.scales)));
}

inline void MultiplyPairPanel(PairPass pass, const RowTiles& tiles, int64_t columns,
                              const uint8_t* panel, int32_t* widened) {
  const auto offsets = Load<Halves<Shorts>>(panel);
  const uint8_t* weights = panel + kPanelHeaderBytes;
  uint8_t* const output = pass.output;
  pass.weights = widened;
  for (int64_t left = pass.input_stride; left > 0; left -= pass.pairs) {
    const int64_t pairs = Least(left, kPiecePairs);
    for (int64_t pair = 0; pair < pairs; ++pair, weights += 2 * kWide) {
      Store(widened + pair * kWide, WidenPair(offsets, weights, 0));
      Store(widened + pair * kWide + kLanes, WidenPair(offsets, weights, 1));
    }
    pass.pairs = pairs;
    pass.prefetch = reinterpret_cast<uintptr_t>(weights);
    pass.prefetch_lines = Blocks(pairs * 2 * kWide + kPanelHeaderBytes, tiles.count * kCacheLine);
    pass.output = left == pairs ? output : nullptr;
    RunTiles<PairTiles>(tiles, columns, pass);
    pass.inputs += pairs;
    pass.initial = pass.sums;
    pass.initial_stride = kWide;
  }
}

inline void RunPairGemm(const GemmBlock& block) {
  const Destination& to = block.destination;
  const int64_t depth = block.segments * block.segment_depth;
  const PairScratch parts(block.rows, depth);
  auto* bytes = reinterpret_cast<uint8_t*>(block.scratch + parts.bytes);
  WidenRows(block, reinterpret_cast<int16_t*>(block.scratch + parts.inputs));
  const RowTiles tiles(block.rows);
  for (int64_t column = block.first_column; column < block.end_column; column += kWide) {
    const int64_t columns = Least(kWide, block.end_column - column);
    const bool direct = columns % kLanes == 0 && to.residual == nullptr && block.rows > 1;
    int32_t bias[kWide];
    Store(bias, LoadHalves<Ints>(to.bias, column, columns));
    const PairPass pass{.inputs = reinterpret_cast<const int32_t*>(block.scratch + parts.inputs),
                        .input_stride = Blocks(depth, 2),
                        .pairs = 0,
                        .weights = nullptr,
                        .prefetch = 0,
                        .prefetch_lines = 0,
                        .initial = bias,
                        .initial_stride = 0,
                        .sums = reinterpret_cast<int32_t*>(block.scratch + parts.sums),
                        .output = direct ? static_cast<uint8_t*>(to.output) + column : bytes,
                        .output_stride = direct ? to.output_stride : kWide,
                        .scales = LoadHalves<Floats>(to.factors, column, columns),
                        .narrow = Narrower(to.integers->sums)};
    const uint8_t* panel =
        reinterpret_cast<const uint8_t*>(block.weights) + column / kWide * PairPanelBytes(depth);
    if (block.rows == 1) {
      MultiplyPairVector(pass, panel, bytes);
    } else {
      MultiplyPairPanel(pass, tiles, columns, panel, reinterpret_cast<int32_t*>(block.scratch));
    }
    if (!direct) {
      FinishBytes(bytes, block.rows, column, columns, to);
    }
  }
}

inline constexpr GemmKernel kPairGemm{kTileRows,        kWide,      PairPackedBytes, PackPairPanels,
                                      PairScratchBytes, RunPairGemm};

}  // namespace tenon::cpu::TENON_ISA

// The exact 8-bit GEMM for processors that multiply bytes as they are. Zero points never enter the
// products: with inputs x and weights w, whose zero points are a and b,
//
//     sum (x - a)(w - b)  =  sum x w  -  b sum x  -  a sum (w - b).
//
// The last sum is made as the weights are packed. The one before it is needed only if some b is not
// zero. All of them may wrap, since the result cannot.
//
// A `Method` is how one instruction set takes the first sum. It has:
//   kRows           the height of a tile
//   kGranule        what the depth is rounded up to: 4, 8 or 16
//   kPairsRows      whether two rows share memory, eight bytes of each in turn
//   kSignedInputs   whether x is signed, as w always is
//   Arrange         puts a panel of quads in its own order, and may change the sums' start
//   Accumulate      adds a tile's products. The rows of windows never share memory
#pragma once

#include "cpu/kernels/products/byte_inputs.h"
#include "cpu/kernels/products/quad_panels.h"
#include "cpu/kernels/rows/integer_sums.h"
#include "cpu/kernels/stops.h"

namespace tenon::cpu::TENON_ISA {

/// The depth of one turn of a tile's loop.
inline constexpr int kByteTurn = 16;

/// What comes before each panel's weights.
struct BytePanelHeader {
  Wrapping start[2];
  Wrapping centered_sums[2];
  Wrapping zero_points[2];
};

/// One whole panel, for all the block's rows.
struct BytePass {
  /// For each row.
  const void* const* inputs;
  /// Rounded up to the granule. For windows, that of one segment.
  int64_t depth;
  /// For windows: the bytes from a row's pointer to each of its segments.
  const int32_t* offsets;
  int64_t segments;
  const uint8_t* weights;
  uintptr_t prefetch;
  int64_t prefetch_step;
  /// Null if the weights have no zero points.
  const uint32_t* row_sums;
  const BytePanelHeader* header;
  Wrapping start[2];
  SumTarget target;
};

/// Prefetches in a turn, which are spread evenly over the next panel.
inline constexpr int kByteTurnLines = kLanes / 4;

/// Calls `turn(k, weights)` for each `kByteTurn` of the depth, and `step` for each granule left.
/// `k` counts from a row's pointer.
template <int kGranule, bool kInWindows, bool kFetches = true, class Turn, class Step>
[[gnu::always_inline]] inline void AlongDepth(BytePass& pass, const Turn& turn, const Step& step) {
  const uint8_t* weights = pass.weights;
  const int64_t turns_end = pass.depth / kByteTurn * kByteTurn;
  uintptr_t prefetch = pass.prefetch;
  int64_t segment = 0;
  do {
    const int64_t first = kInWindows ? pass.offsets[segment] : 0;
    int64_t k = first;
    for (; k != first + turns_end; k += kByteTurn, weights += kByteTurn * kPanelWidth) {
      PrefetchLines<kFetches ? kByteTurnLines : 0>(prefetch);
      prefetch += pass.prefetch_step;
      turn(k, weights);
    }
    pass.prefetch = prefetch;
    for (; kGranule < kByteTurn && k != first + pass.depth; k += kGranule) {
      step(k, weights);
      weights = Opaque(weights + kGranule * kPanelWidth);
    }
  } while (kInWindows && ++segment != pass.segments);
}

/// The weights of `kSteps` quads.
template <int kSteps, int kVectors>
[[gnu::always_inline]] inline void LoadSteps(const uint8_t* weights,
                                             Ints (&panel)[kSteps][kVectors]) {
  TENON_UNROLL
  for (int step = 0; step < kSteps; ++step) {
    LoadVectors(weights + step * kQuadBytes, panel[step]);
  }
}

template <class Method, bool kInWindows, int kRows, int kVectors>
struct ByteTiles {
  [[gnu::noinline]] static void Run(BytePass& pass, int64_t first_row, int64_t count) {
    for (int64_t row = first_row; count > 0; --count, row += kRows) {
      Ints sums[kRows][kVectors];
      const uint8_t* inputs[kRows];
      Begin(*Opaque(&pass), row, sums);
      TENON_UNROLL
      for (int r = 0; r < kRows; ++r) {
        inputs[r] = static_cast<const uint8_t*>(pass.inputs[row + r]);
      }
      Method::template Accumulate<kInWindows>(pass, inputs, sums);
      FinishTile(Opaque(&pass)->target, row, sums);
    }
  }

  [[gnu::always_inline]] static void Begin(const BytePass& pass, int64_t row,
                                           Ints (&sums)[kRows][kVectors]) {
    const auto fill = [&](const auto& correction) __attribute__((always_inline)) {
      TENON_UNROLL
      for (int r = 0; r < kRows; ++r) {
        TENON_UNROLL
        for (int v = 0; v < kVectors; ++v) {
          sums[r][v] = reinterpret_cast<Ints>(pass.start[v] - correction(r, v));
        }
      }
    };
    if (pass.row_sums == nullptr) {
      fill([](int /*r*/, int /*v*/) { return Wrapping{}; });
    } else {
      fill([&](int r, int v) { return pass.header->zero_points[v] * pass.row_sums[row + r]; });
    }
  }
};

template <class Method>
class ByteGemm {
 public:
  static size_t PackedBytes(int64_t columns, int64_t depth) {
    return kCacheLine + DivideRoundingUp(columns, kPanelWidth) * PanelBytes(depth);
  }

  static void Pack(const WeightMatrix& weights, std::byte* packed) {
    for (int64_t first = 0; first < weights.columns; first += kPanelWidth) {
      AllowStopAtPart(first / kPanelWidth, kPanelWidth * weights.depth);
      auto* panel = reinterpret_cast<uint8_t*>(packed) +
                    PackedBytes(weights.first_column + first, weights.whole_depth);
      PackQuadPanel<DepthOrder>(
          weights, first, panel + sizeof(BytePanelHeader) + weights.first_depth * kPanelWidth);
    }
  }

  /// The first line says whether any column has a zero point.
  static void FinishParts(const WeightMatrix& weights, std::byte* packed) {
    bool has_zero_points = false;
    for (int64_t column = 0; column < weights.columns; ++column) {
      has_zero_points = has_zero_points || weights.formats[column].offset != 0x80;
    }
    Store(packed, has_zero_points);
    for (int64_t first = 0; first < weights.columns; first += kPanelWidth) {
      AllowStopAtPart(first / kPanelWidth, kPanelWidth * weights.depth);
      FinishPanel(weights, first,
                  reinterpret_cast<uint8_t*>(packed) + PackedBytes(first, weights.depth));
    }
  }

  static size_t ScratchBytes(int64_t rows, int64_t depth) { return Scratch(rows, depth).end; }

  static void Run(const GemmBlock& block) {
    const Scratch parts(block.rows, block.segments * block.segment_depth);
    Multiply<false>(block, PrepareRows(block, parts), nullptr);
  }

  /// Windows are staged with the method's sign, and read where they lie, by their `offsets`.
  template <bool kInWindows>
  static void Multiply(const GemmBlock& block, const void* const* inputs, const int32_t* offsets) {
    const Destination& to = block.destination;
    const int64_t depth = block.segments * block.segment_depth;
    uint32_t* row_sums = nullptr;
    if (Load<bool>(block.weights)) {
      row_sums = reinterpret_cast<uint32_t*>(block.scratch + Scratch(block.rows, depth).row_sums);
      SumByteRows(block, offsets, kInWindows ? kShift : to.integers->input.flip, kShift, row_sums);
    }
    const auto zero_point = static_cast<uint32_t>(to.integers->input.offset - kShift);
    const RowTiles tiles(block.rows, Method::kRows);
    for (int64_t column = block.first_column; column < block.end_column; column += kPanelWidth) {
      const int64_t columns = Least(kPanelWidth, block.end_column - column);
      const auto* header =
          reinterpret_cast<const BytePanelHeader*>(block.weights + PackedBytes(column, depth));
      const auto bias = LoadHalves<Wrapping>(to.bias, column, columns);
      BytePass pass{.inputs = inputs,
                    .depth = kInWindows ? block.segment_depth : Rounded(depth),
                    .offsets = offsets,
                    .segments = block.segments,
                    .weights = reinterpret_cast<const uint8_t*>(header + 1),
                    .prefetch = reinterpret_cast<uintptr_t>(header) + PanelBytes(depth),
                    .prefetch_step = DivideRoundingUp(kByteTurn * kPanelWidth, tiles.count),
                    .row_sums = row_sums,
                    .header = header,
                    .start = {bias.low + header->start[0] - header->centered_sums[0] * zero_point,
                              bias.high + header->start[1] - header->centered_sums[1] * zero_point},
                    .target = {reinterpret_cast<int32_t*>(block.scratch), to, column, columns}};
      MultiplyPanel<kInWindows>(tiles, block.rows, pass);
    }
  }

  static constexpr GemmKernel kKernel{Method::kRows, kPanelWidth, PackedBytes, Pack,
                                      ScratchBytes,  Run,         kPanelWidth, FinishParts};

 private:
  /// What an unsigned input loses on its way to the multiplier.
  static constexpr int32_t kShift = Method::kSignedInputs ? 0x80 : 0;

  template <int kRows, int kVectors>
  using Tiles = ByteTiles<Method, false, kRows, kVectors>;
  template <int kRows, int kVectors>
  using WindowTiles = ByteTiles<Method, true, kRows, kVectors>;

  /// The parts of a block's scratch, as offsets in bytes. Sums come first.
  struct Scratch {
    Scratch(int64_t rows, int64_t depth)
        : pointers(rows * kPanelWidth * sizeof(int32_t)),
          row_sums(pointers + rows * sizeof(void*)),
          copies(DivideRoundingUp(row_sums + (rows + kLanes) * sizeof(uint32_t), kCacheLine) *
                 kCacheLine),
          end(copies + (rows + (Method::kPairsRows ? 2 : 0)) * Rounded(depth)) {}

    int64_t pointers;
    int64_t row_sums;
    int64_t copies;
    int64_t end;
  };

  static int64_t Rounded(int64_t depth) {
    return DivideRoundingUp(depth, Method::kGranule) * Method::kGranule;
  }

  static int64_t PanelBytes(int64_t depth) {
    return sizeof(BytePanelHeader) + Rounded(depth) * kPanelWidth;
  }

  static void FinishPanel(const WeightMatrix& weights, int64_t first, uint8_t* panel) {
    uint8_t* const bytes = panel + sizeof(BytePanelHeader);
    const int64_t filled = DivideRoundingUp(weights.depth, 4) * kQuadBytes;
    std::memset(bytes + filled, 0, Rounded(weights.depth) * kPanelWidth - filled);
    BytePanelHeader header{};
    const Halves<Shorts> zero_points = ZeroPointPairs(weights, first);
    for (int v = 0; v < 2; ++v) {
      const Shorts pairs = v == 0 ? zero_points.low : zero_points.high;
      Ints sums{};
      for (int64_t at = v * sizeof(Ints); at < filled; at += kQuadBytes) {
        const Halves<Ints> centered = CenterQuads(bytes + at, pairs);
        const Shorts both =
            reinterpret_cast<Shorts>(centered.low) + reinterpret_cast<Shorts>(centered.high);
        sums = AddPairProducts(sums, reinterpret_cast<Ints>(both), SplatInts(0x00010001));
      }
      header.centered_sums[v] = reinterpret_cast<Wrapping>(sums);
      header.zero_points[v] = reinterpret_cast<Wrapping>(reinterpret_cast<Ints>(pairs) >> 16);
    }
    Method::Arrange(bytes, Rounded(weights.depth), header.start);
    Store(panel, header);
  }

  /// Returns a pointer for each row. Rows that are whole and of the right sign stay where they are.
  static const void* const* PrepareRows(const GemmBlock& block, const Scratch parts) {
    const uint8_t flip = block.destination.integers->input.flip ^ kShift;
    const int64_t stride = Rounded(block.segments * block.segment_depth);
    if (!Method::kPairsRows && flip == 0 && block.segments == 1 && stride == block.segment_depth) {
      return block.pointers;
    }
    auto** const pointers = reinterpret_cast<const void**>(block.scratch + parts.pointers);
    auto* const copies = reinterpret_cast<uint8_t*>(block.scratch + parts.copies);
    const int64_t rows = block.rows;
    // Pairs of rows are made in place, each from the pair after it.
    GatherByteRows<Method::kGranule>(block, flip, copies + (Method::kPairsRows ? 2 * stride : 0));
    for (int64_t row = 0; row < rows; ++row) {
      uint8_t* const copy = copies + row * stride;
      pointers[row] = copy;
      if (Method::kPairsRows && row % 2 == 0) {
        PairRows(copy + 2 * stride, copy + (row + 1 < rows ? 3 : 2) * stride, stride, copy);
      }
    }
    return pointers;
  }

  template <bool kInWindows>
  static void MultiplyPanel(const RowTiles& tiles, int64_t rows, BytePass& pass) {
    constexpr int kRows = Method::kRows;
    if constexpr (kInWindows) {
      RunTiles<WindowTiles, kRows>(tiles, pass.target.columns, pass);
    } else if constexpr (Method::kPairsRows) {
      // Every tile must start on an even row.
      const int64_t whole = rows / kRows;
      const auto run = pass.target.columns > kLanes ? RunTilesOfHeight<Tiles, 2, kRows, BytePass>
                                                    : RunTilesOfHeight<Tiles, 1, kRows, BytePass>;
      run(kRows, pass, 0, whole);
      run(rows % kRows, pass, whole * kRows, 1);
    } else {
      RunTiles<Tiles, kRows>(tiles, pass.target.columns, pass);
    }
  }
};

}  // namespace tenon::cpu::TENON_ISA

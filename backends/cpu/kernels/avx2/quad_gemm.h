// The exact 8-bit GEMM through `vpmaddubsw`, which multiplies bytes as they are and takes a quarter
// fewer instructions than the pair GEMM. One factor is unsigned and the other signed, and each sum
// of two products saturates at 16 bits. That cannot happen if the two unsigned factors add up to
// 256 at most, or the two signed ones to 128 either way. Most layers meet one of those conditions
// nearly everywhere, and a pair that does not is split, as `QuadMethod` says. Otherwise the pair
// GEMM takes the block.
//
// Where four inputs together keep within the limit, the products of two quads, an octet, are added
// in 16 bits. That saves a quarter of the multiplications.
#pragma once

#include "cpu/kernels/avx2/quad_rows.h"
#include "cpu/kernels/avx2/quad_vector.h"
#include "cpu/kernels/products/pair_windows.h"

namespace tenon::cpu::avx2 {

enum class QuadMethod {
  /// Trained weights are seldom large. A quad of a panel with a risky pair takes two steps.
  SplitWeights,
  /// Rectified data is seldom large. A risky pair's second input is taken out, and added apart.
  UnsignedInputs,
  /// The same for data that lies around the middle of its range. The weights are then the unsigned
  /// factor, and each row's sum corrects for their zero point.
  SignedInputs,
};

/// One whole panel, for all the block's rows.
template <class Quads>
struct QuadPass {
  Quads inputs;
  const uint8_t* weights;
  uintptr_t prefetch;
  int64_t prefetch_step;
  /// For each quad, and for each row. A method reads one of them at most.
  const uint8_t* is_risky;
  const int32_t* row_terms;
  /// The next one.
  const Leftover* leftover;
  /// Includes what the inputs' zero point adds.
  int32_t bias[kPanelWidth];
  SumTarget target;
};

/// An octet's weights take four registers, and its products four more.
inline constexpr int kOctetTileRows = 4;

template <class Quads, QuadMethod kMethod, bool kInOctets, int kRows, int kVectors>
struct QuadTiles {
  using Sums = Ints[kRows][kVectors];

  [[gnu::noinline]] static void Run(QuadPass<Quads>& pass, int64_t first_row, int64_t count) {
    for (int64_t row = first_row; count > 0; --count, row += kRows) {
      Sums sums;
      const bool has_leftovers =
          kMethod != QuadMethod::SplitWeights && pass.leftover->row < row + kRows;
      LoadTile(has_leftovers ? SumLeftovers(pass, row) : pass.bias, has_leftovers ? kPanelWidth : 0,
               sums);
      if constexpr (kMethod == QuadMethod::SignedInputs) {
        AddRowTerms(pass.row_terms + row, sums);
      }
      Accumulate(pass, row, sums);
      FinishTile(pass.target, row, sums);
    }
  }

  [[gnu::always_inline]] static Ints LoadWeights(const uint8_t* weights) {
    Ints bytes = Load<Ints>(weights);
    if constexpr (kMethod == QuadMethod::SignedInputs) {
      asm("vpxor %1, %0, %0" : "+x"(bytes) : "m"(kToUnsigned));
    }
    return bytes;
  }

  [[gnu::always_inline]] static Ints AddProducts(Ints sum, Ints inputs, Ints weights) {
    return kMethod == QuadMethod::SignedInputs ? AddQuadProducts(sum, weights, inputs)
                                               : AddQuadProducts(sum, inputs, weights);
  }

  [[gnu::always_inline]] static void AddRowTerms(const int32_t* terms, Sums& sums) {
    TENON_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const auto term = reinterpret_cast<Wrapping>(SplatFromMemory(terms[r]));
      TENON_UNROLL
      for (Ints& sum : sums[r]) {
        sum = reinterpret_cast<Ints>(reinterpret_cast<Wrapping>(sum) + term);
      }
    }
  }

  /// Returns the tile's rows of the bias plus the leftovers' products.
  [[gnu::always_inline]] static const int32_t* SumLeftovers(QuadPass<Quads>& pass, int64_t row) {
    int32_t* const sums = pass.target.sums;
    TENON_UNROLL
    for (int r = 0; r < kRows; ++r) {
      // In whole vectors, as a load waits long for narrower stores.
      Store(sums + (row + r) * kPanelWidth, Load<Ints>(pass.bias));
      Store(sums + (row + r) * kPanelWidth + kLanes, Load<Ints>(pass.bias + kLanes));
    }
    for (; pass.leftover->row < row + kRows; ++pass.leftover) {
      const Leftover leftover = *pass.leftover;
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        int32_t* sum = sums + leftover.row * kPanelWidth + v * kLanes;
        const uint8_t* weights = pass.weights + leftover.quad * kQuadBytes + v * sizeof(Ints);
        Store(sum, AddProducts(Load<Ints>(sum), SplatInts(static_cast<int32_t>(leftover.bytes)),
                               LoadWeights(weights)));
      }
    }
    return sums + row * kPanelWidth;
  }

  [[gnu::always_inline]] static void Accumulate(QuadPass<Quads>& pass, int64_t row, Sums& sums) {
    const int32_t* inputs[kRows];
    pass.inputs.Point(row, inputs);
    const uint8_t* weights = pass.weights;
    uintptr_t prefetch = pass.prefetch;
    constexpr int64_t kQuads = kInOctets ? 2 : 1;
    const int64_t step = kQuads * pass.prefetch_step;
    pass.inputs.ForEachRun(
        [&](int64_t quad, int64_t end, int64_t shift) __attribute__((always_inline)) {
          const uint8_t* is_risky = pass.is_risky + shift;
          do {
            Prefetch(prefetch);
            if constexpr (kInOctets) {
              OctetStep(inputs, quad, weights, sums);
            } else if (kMethod == QuadMethod::SplitWeights && is_risky[quad] != 0) [[unlikely]] {
              Step(inputs, quad, weights, kFirstOfPairs, sums);
              Step(inputs, quad, Opaque(weights), ~kFirstOfPairs, sums);
            } else {
              Step(inputs, quad, weights, -1, sums);
            }
            weights += kQuads * kQuadBytes;
            prefetch += step;
            quad += kQuads;
          } while (quad != end);
        });
    pass.prefetch = prefetch;
  }

  [[gnu::always_inline]] static void Step(const int32_t* const (&inputs)[kRows], int64_t quad,
                                          const uint8_t* weights, int32_t mask, Sums& sums) {
    Ints panel[kVectors];
    TENON_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      panel[v] = LoadWeights(weights + v * sizeof(Ints)) & mask;
    }
    TENON_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Ints input = SplatFromMemory(inputs[r][quad]);
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = AddProducts(sums[r][v], input, panel[v]);
      }
    }
  }

  [[gnu::always_inline]] static void OctetStep(const int32_t* const (&inputs)[kRows], int64_t quad,
                                               const uint8_t* weights, Sums& sums) {
    Ints panel[2][kVectors];
    TENON_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      panel[0][v] = LoadWeights(weights + v * sizeof(Ints));
      panel[1][v] = LoadWeights(weights + kQuadBytes + v * sizeof(Ints));
    }
    TENON_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Ints first = SplatFromMemory(inputs[r][quad]);
      const Ints second = SplatFromMemory(inputs[r][quad + 1]);
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = kMethod == QuadMethod::SignedInputs
                         ? AddOctetProducts(sums[r][v], panel[0][v], first, panel[1][v], second)
                         : AddOctetProducts(sums[r][v], first, panel[0][v], second, panel[1][v]);
      }
    }
  }

  /// Loads anew each time. The compiler would keep all of a risky quad's inputs, and spill the
  /// sums.
  [[gnu::always_inline]] static Ints SplatFromMemory(const int32_t& word) {
    Ints words;
    asm volatile("vpbroadcastd %1, %0" : "=x"(words) : "m"(word));
    return words;
  }
};

template <class Quads, QuadMethod kMethod>
class QuadBlock {
 public:
  QuadBlock(const GemmBlock& block, const QuadSummary& summary)
      : block_(block),
        summary_(summary),
        depth_(block.segments * block.segment_depth),
        quads_(DivideRoundingUp(depth_, 4)),
        parts_(block.rows, quads_),
        inputs_(block, quads_, block.scratch + parts_.inputs),
        row_terms_(reinterpret_cast<int32_t*>(block.scratch + parts_.row_terms)),
        leftovers_(reinterpret_cast<Leftover*>(block.scratch + parts_.leftovers)) {}

  /// Returns false, with nothing stored, if the rows do not suit the method.
  bool Run() const {
    CopyInputs();
    if constexpr (kMethod == QuadMethod::SplitWeights) {
      for (int32_t *at = inputs_.copy, *end = at + inputs_.count; at < end; at += kLanes) {
        Store(at, InQuadOrder(at));
      }
    } else {
      if constexpr (kIsSigned) {
        SumQuadRows(inputs_, block_.rows, -summary_.offset, row_terms_);
      }
      if (Quads::AreAlignedTo(block_, 2) && quads_ >= kLeastQuadsInOctets &&
          HasFewRiskyOctets<kIsSigned>(inputs_.copy, inputs_.count)) {
        if (inputs_.template TakeOut<kIsSigned, true>(block_.rows, leftovers_)) {
          Multiply<OctetTiles, kOctetTileRows>();
          return true;
        }
        CopyInputs();
      }
      if (!inputs_.template TakeOut<kIsSigned, false>(block_.rows, leftovers_)) {
        return false;
      }
    }
    Multiply<PlainTiles, kTileRows>();
    return true;
  }

 private:
  static constexpr bool kIsSigned = kMethod == QuadMethod::SignedInputs;
  static constexpr uint8_t kShift = kIsSigned ? 0x80 : 0;
  static constexpr int64_t kLeastQuadsInOctets = 4;
  template <int kRows, int kVectors>
  using PlainTiles = QuadTiles<Quads, kMethod, false, kRows, kVectors>;
  template <int kRows, int kVectors>
  using OctetTiles = QuadTiles<Quads, kMethod, true, kRows, kVectors>;

  void CopyInputs() const {
    inputs_.Copy(block_, kShift);
    // The last vector ends in zeros.
    Store(inputs_.copy + inputs_.count, Ints{});
  }

  template <template <int, int> class Tiles, int kRows>
  void Multiply() const {
    const Destination& to = block_.destination;
    const RowTiles tiles(block_.rows, kRows);
    for (int64_t column = block_.first_column; column < block_.end_column; column += kPanelWidth) {
      const int64_t columns = Least(kPanelWidth, block_.end_column - column);
      const QuadPanel panel(block_.weights, depth_, column);
      QuadPass<Quads> pass{
          .inputs = inputs_,
          .weights = panel.weights,
          .prefetch = reinterpret_cast<uintptr_t>(panel.weights) + PairPanelBytes(depth_),
          .prefetch_step = DivideRoundingUp(kQuadBytes, tiles.count),
          .is_risky = panel.notes + sizeof(pass.bias),
          .row_terms = row_terms_,
          .leftover = leftovers_,
          .bias = {},
          .target = {reinterpret_cast<int32_t*>(block_.scratch), to, column, columns}};
      Prefetch(reinterpret_cast<uintptr_t>(panel.notes + QuadNotesBytes(depth_)));
      panel.Begin(to, column, columns, to.integers->input.offset - kShift,
                  (0x80 - summary_.offset) * 4 * quads_, pass.bias);
      RunTiles<Tiles, kRows>(tiles, columns, pass);
    }
  }

  const GemmBlock& block_;
  const QuadSummary& summary_;
  int64_t depth_;
  int64_t quads_;
  QuadScratch parts_;
  Quads inputs_;
  int32_t* row_terms_;
  Leftover* leftovers_;
};

/// Returns false if no method suits the block.
template <class Quads>
bool TryQuads(const GemmBlock& block, const QuadSummary& summary) {
  // With a zero point further from the bottom or the middle, even zeros come near the limit.
  constexpr int32_t kFarthestFromBottom = 64;
  constexpr int32_t kFarthestFromMiddle = 32;
  const int32_t offset = block.destination.integers->input.offset;
  if (summary.offset == 0x80 && summary.has_few_risky_quads) {
    return QuadBlock<Quads, QuadMethod::SplitWeights>(block, summary).Run();
  }
  if (summary.offset == 0x80 && offset <= kFarthestFromBottom) {
    return QuadBlock<Quads, QuadMethod::UnsignedInputs>(block, summary).Run();
  }
  return summary.offset >= 0 && Most(offset - 0x80, 0x80 - offset) <= kFarthestFromMiddle &&
         QuadBlock<Quads, QuadMethod::SignedInputs>(block, summary).Run();
}

inline GemmBlock ForPairs(GemmBlock block) {
  block.weights += sizeof(QuadSummary);
  return block;
}

inline void RunQuadGemm(const GemmBlock& block) {
  const auto summary = Load<QuadSummary>(block.weights);
  if (summary.offset == 0x80 && block.rows == 1) {
    MultiplyQuadVector(block);
  } else if (!TryQuads<DenseQuads>(block, summary)) {
    RunPairGemm(ForPairs(block));
  }
}

inline void RunQuadWindows(const GemmBlock& block) {
  if (!WindowQuads::AreAlignedTo(block, 1) ||
      !TryQuads<WindowQuads>(block, Load<QuadSummary>(block.weights))) {
    RunPairWindows(ForPairs(block));
  }
}

inline constexpr GemmKernel kQuadGemm{
    kTileRows,
    kPanelWidth,
    [](int64_t columns, int64_t depth) -> size_t {
      return sizeof(QuadSummary) + PairPackedBytes(columns, depth) +
             DivideRoundingUp(columns, kPanelWidth) * QuadNotesBytes(depth);
    },
    [](const WeightMatrix& weights, std::byte* packed) {
      PackPairPanels(weights, packed + sizeof(QuadSummary));
    },
    [](int64_t rows, int64_t depth) -> size_t {
      return Most(Most(PairScratch(rows, depth).end,
                       DenseQuads::ScratchBytes(rows, DivideRoundingUp(depth, 4))),
                  QuadVectorScratchBytes(depth));
    },
    RunQuadGemm,
    kPanelWidth,
    SummarizeQuads};

inline constexpr WindowKernel kQuadWindows = CopyingWindowKernel(
    kQuadGemm,
    [](int64_t rows, int64_t depth) -> size_t {
      return Most(PairWindowScratchBytes(rows, depth), WindowQuads::ScratchBytes(rows, depth / 4));
    },
    RunQuadWindows);

}  // namespace tenon::cpu::avx2

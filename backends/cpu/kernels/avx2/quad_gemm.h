// The exact 8-bit GEMM through `vpmaddubsw`, which multiplies bytes as they are and takes a quarter
// fewer instructions than the pair GEMM. One factor is unsigned and the other signed, and each sum
// of two products saturates at 16 bits. That cannot happen if the two unsigned factors add up to
// 256 at most, or the two signed ones to 128 either way. Most layers meet one of those conditions
// nearly everywhere, and a pair that does not is split, as `QuadMethod` says. Otherwise the pair
// GEMM takes the block.
#pragma once

#include "cpu/kernels/avx2/quad_vector.h"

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

/// Inputs that were taken out of one quad of a row.
struct Leftover {
  int32_t row;
  int32_t quad;
  uint32_t bytes;
};

/// Up to this share, splitting costs less than the pair GEMM would.
inline constexpr int64_t kQuadsForEachLeftover = 48;
/// Beyond that share of the rows so far, before a block is given up.
inline constexpr int64_t kSpareLeftovers = 12;

inline Ints InQuadOrder(const int32_t* quads) {
  const Ints order = 0x03010200 + Ints{0, 1, 2, 3, 0, 1, 2, 3} * 0x04040404;
  return reinterpret_cast<Ints>(_mm256_shuffle_epi8(Bits(Load<Ints>(quads)), Bits(order)));
}

/// Puts copied rows in the weights' order, and takes out the second input of each risky pair. The
/// list ends with a row past the last. Returns false, early, if the risky pairs are not rare.
template <Ints (*kBeyondLimit)(Ints)>
bool TakeLeftovers(int32_t* rows, int64_t row_count, int64_t quads, Leftover* leftovers) {
  const Leftover* const start = leftovers;
  for (int64_t first = 0; first < row_count * quads; first += kLanes) {
    const Ints bytes = InQuadOrder(rows + first);
    const Ints risky = kBeyondLimit(bytes);
    Store(rows + first, bytes);
    for (auto lanes = _mm256_movemask_ps(reinterpret_cast<__m256>(risky != 0)); lanes != 0;
         lanes &= lanes - 1) {
      if (leftovers - start >= kSpareLeftovers + first / kQuadsForEachLeftover) {
        return false;
      }
      const int64_t at = first + __builtin_ctz(lanes);
      *leftovers++ = {static_cast<int32_t>(at / quads), static_cast<int32_t>(at % quads),
                      static_cast<uint32_t>(rows[at] & ~kFirstOfPairs)};
      rows[at] &= kFirstOfPairs;
    }
  }
  leftovers->row = INT32_MAX;
  return true;
}

/// Sets each row's term to `factor` times the sum of its signed bytes.
inline void SumQuadRows(const int32_t* rows, int64_t row_count, int64_t quads, int32_t factor,
                        int32_t* terms) {
  const Ints ones = SplatInts(0x01010101);
  const Ints is_in_last = LaneNumbers() <= static_cast<int32_t>((quads - 1) % kLanes);
  for (int64_t row = 0; row < row_count; ++row, rows += quads) {
    Ints sums{};
    int64_t quad = 0;
    for (; quad + kLanes < quads; quad += kLanes) {
      sums = AddQuadProducts(sums, ones, Load<Ints>(rows + quad));
    }
    sums = AddQuadProducts(sums, ones, Load<Ints>(rows + quad) & is_in_last);
    __m128i total = _mm256_castsi256_si128(Bits(sums));
    total = _mm_add_epi32(total, _mm256_extracti128_si256(Bits(sums), 1));
    total = _mm_add_epi32(total, _mm_unpackhi_epi64(total, total));
    total = _mm_add_epi32(total, _mm_srli_epi64(total, 32));
    terms[row] = static_cast<int32_t>(static_cast<uint32_t>(_mm_cvtsi128_si32(total)) * factor);
  }
}

/// One whole panel, for all the block's rows.
struct QuadPass {
  const int32_t* inputs;
  int64_t quads;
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

template <QuadMethod kMethod, int kRows, int kVectors>
struct QuadTiles {
  using Sums = Ints[kRows][kVectors];

  [[gnu::noinline]] static void Run(QuadPass& pass, int64_t first_row, int64_t count) {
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
  [[gnu::always_inline]] static const int32_t* SumLeftovers(QuadPass& pass, int64_t row) {
    int32_t* const sums = pass.target.sums;
    TENON_UNROLL
    for (int r = 0; r < kRows; ++r) {
      std::memcpy(sums + (row + r) * kPanelWidth, pass.bias, sizeof(pass.bias));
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

  [[gnu::always_inline]] static void Accumulate(QuadPass& pass, int64_t row, Sums& sums) {
    // Each points past its row, so that one index counts up to zero for all.
    const int32_t* inputs[kRows];
    inputs[0] = pass.inputs + (row + 1) * pass.quads;
    TENON_UNROLL
    for (int r = 1; r < kRows; ++r) {
      inputs[r] = Opaque(inputs[r - 1] + pass.quads);
    }
    const uint8_t* is_risky = pass.is_risky + pass.quads;
    const uint8_t* weights = pass.weights;
    uintptr_t prefetch = pass.prefetch;
    const int64_t step = pass.prefetch_step;
    int64_t quad = -pass.quads;
    do {
      Prefetch(prefetch);
      if (kMethod == QuadMethod::SplitWeights && is_risky[quad] != 0) [[unlikely]] {
        Step(inputs, quad, weights, kFirstOfPairs, sums);
        Step(inputs, quad, Opaque(weights), ~kFirstOfPairs, sums);
      } else {
        Step(inputs, quad, weights, -1, sums);
      }
      weights += kQuadBytes;
      prefetch += step;
    } while (++quad != 0);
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

  /// Loads anew each time. The compiler would keep all of a risky quad's inputs, and spill the
  /// sums.
  [[gnu::always_inline]] static Ints SplatFromMemory(const int32_t& word) {
    Ints words;
    asm volatile("vpbroadcastd %1, %0" : "=x"(words) : "m"(word));
    return words;
  }
};

/// The parts of a block's scratch, as offsets in bytes. Sums come first.
struct QuadScratch {
  QuadScratch(int64_t rows, int64_t quads)
      : row_terms(rows * kPanelWidth * sizeof(int32_t)),
        inputs(row_terms + DivideRoundingUp(rows, kLanes) * sizeof(Ints)),
        leftovers(inputs + (rows * quads + kLanes) * sizeof(int32_t)),
        end(leftovers +
            (rows * quads / kQuadsForEachLeftover + kSpareLeftovers + 1) * sizeof(Leftover)) {}

  int64_t row_terms;
  int64_t inputs;
  int64_t leftovers;
  int64_t end;
};

template <QuadMethod kMethod>
struct QuadBlock {
  static constexpr uint8_t kShift = kMethod == QuadMethod::SignedInputs ? 0x80 : 0;
  template <int kRows, int kVectors>
  using Tiles = QuadTiles<kMethod, kRows, kVectors>;

  /// Returns false, with nothing stored, if the rows do not suit the method.
  static bool Run(const GemmBlock& block, const QuadSummary& summary) {
    const Destination& to = block.destination;
    const int64_t depth = block.segments * block.segment_depth;
    const int64_t quads = DivideRoundingUp(depth, 4);
    const QuadScratch parts(block.rows, quads);
    auto* rows = reinterpret_cast<int32_t*>(block.scratch + parts.inputs);
    auto* row_terms = reinterpret_cast<int32_t*>(block.scratch + parts.row_terms);
    auto* leftovers = reinterpret_cast<Leftover*>(block.scratch + parts.leftovers);
    // The last vector ends in zeros.
    Store(rows + block.rows * quads, Ints{});
    GatherByteRows<4>(block, to.integers->input.flip ^ kShift, reinterpret_cast<uint8_t*>(rows));
    if constexpr (kMethod == QuadMethod::SplitWeights) {
      for (int64_t first = 0; first < block.rows * quads; first += kLanes) {
        Store(rows + first, InQuadOrder(rows + first));
      }
    } else if constexpr (kMethod == QuadMethod::SignedInputs) {
      SumQuadRows(rows, block.rows, quads, -summary.offset, row_terms);
    }
    constexpr auto kLimit = kShift != 0 ? BeyondSignedLimit : BeyondUnsignedLimit;
    if (kMethod != QuadMethod::SplitWeights &&
        !TakeLeftovers<kLimit>(rows, block.rows, quads, leftovers)) {
      return false;
    }
    const RowTiles tiles(block.rows);
    for (int64_t column = block.first_column; column < block.end_column; column += kPanelWidth) {
      const int64_t columns = Least(kPanelWidth, block.end_column - column);
      const QuadPanel panel(block.weights, depth, column);
      QuadPass pass{.inputs = rows,
                    .quads = quads,
                    .weights = panel.weights,
                    .prefetch = reinterpret_cast<uintptr_t>(panel.weights) + PairPanelBytes(depth),
                    .prefetch_step = DivideRoundingUp(kQuadBytes, tiles.count),
                    .is_risky = panel.notes + sizeof(pass.bias),
                    .row_terms = row_terms,
                    .leftover = leftovers,
                    .bias = {},
                    .target = {reinterpret_cast<int32_t*>(block.scratch), to, column, columns}};
      Prefetch(reinterpret_cast<uintptr_t>(panel.notes + QuadNotesBytes(depth)));
      panel.Begin(to, column, columns, to.integers->input.offset - kShift,
                  (0x80 - summary.offset) * 4 * quads, pass.bias);
      RunTiles<Tiles>(tiles, columns, pass);
    }
    return true;
  }
};

/// Returns false if no method suits the block.
inline bool TryQuads(const GemmBlock& block, const QuadSummary& summary) {
  // With a zero point further from the bottom or the middle, even zeros come near the limit.
  constexpr int32_t kFarthestFromBottom = 64;
  constexpr int32_t kFarthestFromMiddle = 32;
  const int32_t offset = block.destination.integers->input.offset;
  if (summary.offset == 0x80 && block.rows == 1) {
    MultiplyQuadVector(block);
    return true;
  }
  if (summary.offset == 0x80 && summary.has_few_risky_quads) {
    return QuadBlock<QuadMethod::SplitWeights>::Run(block, summary);
  }
  if (summary.offset == 0x80 && offset <= kFarthestFromBottom) {
    return QuadBlock<QuadMethod::UnsignedInputs>::Run(block, summary);
  }
  return summary.offset >= 0 && Most(offset - 0x80, 0x80 - offset) <= kFarthestFromMiddle &&
         QuadBlock<QuadMethod::SignedInputs>::Run(block, summary);
}

inline void RunQuadGemm(const GemmBlock& block) {
  if (!TryQuads(block, Load<QuadSummary>(block.weights))) {
    GemmBlock pairs = block;
    pairs.weights += sizeof(QuadSummary);
    RunPairGemm(pairs);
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
      return Most(
          Most(PairScratch(rows, depth).end, QuadScratch(rows, DivideRoundingUp(depth, 4)).end),
          QuadVectorScratchBytes(depth));
    },
    RunQuadGemm,
    kPanelWidth,
    SummarizeQuads};

}  // namespace tenon::cpu::avx2

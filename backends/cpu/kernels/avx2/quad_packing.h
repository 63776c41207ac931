// The operands of the quad GEMM, and the products that it is made of.
//
// The packing is a `QuadSummary`, the pair GEMM's panels, and notes on each panel: the sum of each
// column, and for each quad a byte that says whether it is risky.
#pragma once

#include "cpu/kernels/products/pair_gemm.h"

namespace tenon::cpu::avx2 {

struct alignas(kCacheLine) QuadSummary {
  /// From the summary's start.
  int64_t notes;
  /// The `ByteFormat::offset` that all the columns have, or -1.
  int32_t offset;
  bool has_few_risky_quads;
};

/// Up to this share, splitting costs less than the pair GEMM would.
inline constexpr int64_t kQuadsForEachRisky = 5;

inline constexpr int32_t kFirstOfPairs = 0x00FF00FF;
/// Operands that stay in memory, as a tile has no register left for them.
inline constexpr Shorts kOnes = Shorts{} + 1;
inline constexpr Shorts kToUnsigned = Shorts{} - 0x7F80;

/// Adds to each lane the four products of unsigned bytes in `a` and signed ones in `b`.
[[gnu::always_inline]] inline Ints AddQuadProducts(Ints sum, Ints a, Ints b) {
  Ints product;
  asm volatile("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
               : "+x"(sum), "=&x"(product)
               : "x"(a), "x"(b), "m"(kOnes));
  return sum;
}

/// The same for two quads, whose products are added in 16 bits first.
[[gnu::always_inline]] inline Ints AddOctetProducts(Ints sum, Ints a, Ints b, Ints next_a,
                                                    Ints next_b) {
  Ints product;
  Ints next;
  asm volatile(
      "vpmaddubsw %4, %3, %1\n\tvpmaddubsw %6, %5, %2\n\tvpaddw %2, %1, %1\n\t"
      "vpmaddwd %7, %1, %1\n\tvpaddd %1, %0, %0"
      : "+x"(sum), "=&x"(product), "=&x"(next)
      : "x"(a), "x"(b), "x"(next_a), "x"(next_b), "m"(kOnes));
  return sum;
}

/// All bits set in the pairs of signed bytes that are risky.
inline Ints BeyondSignedLimit(Ints bytes) {
  const __m256i pairs = _mm256_maddubs_epi16(_mm256_set1_epi8(1), Bits(bytes));
  return reinterpret_cast<Ints>(reinterpret_cast<Shorts>(_mm256_abs_epi16(pairs)) > 128);
}

inline Ints BeyondUnsignedLimit(Ints bytes) {
  const __m256i pairs = _mm256_maddubs_epi16(Bits(bytes), _mm256_set1_epi8(1));
  return reinterpret_cast<Ints>(reinterpret_cast<Shorts>(pairs) > 256);
}

inline int64_t QuadNotesBytes(int64_t depth) {
  return kPanelWidth * sizeof(int32_t) +
         DivideRoundingUp(DivideRoundingUp(depth, 4), kCacheLine) * kCacheLine;
}

/// Returns the number of risky quads.
inline int64_t WriteQuadNotes(const uint8_t* weights, int64_t quads, uint8_t* notes) {
  const Ints ones = SplatInts(0x01010101);
  Ints sums[2] = {};
  int64_t count = 0;
  for (int64_t quad = 0; quad < quads; ++quad) {
    Ints beyond{};
    for (Ints& sum : sums) {
      const Ints bytes = Load<Ints>(weights);
      beyond |= BeyondSignedLimit(bytes);
      sum = AddQuadProducts(sum, ones, bytes);
      weights += sizeof(Ints);
    }
    const bool is_risky = _mm256_movemask_epi8(Bits(beyond)) != 0;
    notes[sizeof(sums) + quad] = is_risky ? 1 : 0;
    count += is_risky ? 1 : 0;
  }
  std::memcpy(notes, sums, sizeof(sums));
  return count;
}

/// Writes the notes and the summary, once the panels are there.
inline void SummarizeQuads(const WeightMatrix& weights, std::byte* packed) {
  QuadSummary summary{};
  summary.notes = sizeof(summary) + PairPackedBytes(weights.columns, weights.depth);
  summary.offset = weights.columns > 0 ? weights.formats[0].offset : -1;
  for (int64_t column = 0; column < weights.columns; ++column) {
    summary.offset = weights.formats[column].offset == summary.offset ? summary.offset : -1;
  }
  auto* bytes = reinterpret_cast<uint8_t*>(packed);
  const int64_t panels = DivideRoundingUp(weights.columns, kPanelWidth);
  const int64_t quads = DivideRoundingUp(weights.depth, 4);
  int64_t risky = 0;
  for (int64_t panel = 0; panel < panels; ++panel) {
    AllowStopAtPart(panel, kPanelWidth * weights.depth);
    risky += WriteQuadNotes(
        bytes + sizeof(summary) + panel * PairPanelBytes(weights.depth) + kPanelHeaderBytes, quads,
        bytes + summary.notes + panel * QuadNotesBytes(weights.depth));
  }
  summary.has_few_risky_quads = risky * kQuadsForEachRisky <= panels * quads;
  std::memcpy(packed, &summary, sizeof(summary));
}

/// One panel of a packed matrix.
struct QuadPanel {
  QuadPanel(const std::byte* packed, int64_t depth, int64_t column)
      : weights(reinterpret_cast<const uint8_t*>(packed) + sizeof(QuadSummary) +
                column / kPanelWidth * PairPanelBytes(depth) + kPanelHeaderBytes),
        notes(reinterpret_cast<const uint8_t*>(packed) + Load<int64_t>(packed) +
              column / kPanelWidth * QuadNotesBytes(depth)) {}

  /// The bias, less what inputs that are `excess` too large add. `centering` corrects each column's
  /// sum.
  void Begin(const Destination& to, int64_t column, int64_t columns, uint32_t excess,
             uint32_t centering, int32_t* sums) const {
    const auto bias = LoadHalves<Wrapping>(to.bias, column, columns);
    Store(sums, bias.low - (Load<Wrapping>(notes) + centering) * excess);
    Store(sums + kLanes, bias.high - (Load<Wrapping>(notes + sizeof(Ints)) + centering) * excess);
  }

  const uint8_t* weights;
  const uint8_t* notes;
};

}  // namespace tenon::cpu::avx2

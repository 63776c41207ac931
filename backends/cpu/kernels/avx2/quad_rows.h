// The quad GEMM's copy of a block's inputs, in two forms with the same members: its rows one after
// another, or the staged pixels under its windows.
#pragma once

#include "cpu/kernels/avx2/quad_inputs.h"
#include "cpu/kernels/products/window_staging.h"

namespace tenon::cpu::avx2 {

inline int64_t MostLeftovers(int64_t quads) {
  return quads / kQuadsForEachLeftover + kSpareLeftovers;
}

/// The parts of a block's scratch, as offsets in bytes. Sums come first.
struct QuadScratch {
  QuadScratch(int64_t rows, int64_t quads)
      : row_terms(rows * kPanelWidth * sizeof(int32_t)),
        leftovers(row_terms + DivideRoundingUp(rows, kLanes) * sizeof(Ints)),
        inputs(leftovers + DivideRoundingUp(MostLeftovers(rows * quads) + 2, kLanes) * kLanes *
                               sizeof(Leftover)) {}

  int64_t row_terms;
  int64_t leftovers;
  /// For one of the classes below.
  int64_t inputs;
};

/// Some quads that lie one after another in each row.
struct QuadRun {
  /// From the row's pointer.
  int32_t begin;
  int32_t end;
  /// From there to the same quad of the weights.
  int32_t shift;
};

class DenseQuads {
 public:
  static int64_t ScratchBytes(int64_t rows, int64_t quads) {
    return QuadScratch(rows, quads).inputs + (rows * quads + kLanes) * sizeof(int32_t);
  }

  static bool AreAlignedTo(const GemmBlock& block, int64_t quads) {
    return DivideRoundingUp(block.segments * block.segment_depth, 4) % quads == 0;
  }

  DenseQuads(const GemmBlock& block, int64_t quads, std::byte* scratch)
      : copy(reinterpret_cast<int32_t*>(scratch)), count(block.rows * quads), quads_(quads) {}

  /// The bytes are made unsigned, and then xored with `shift`.
  void Copy(const GemmBlock& block, uint8_t shift) const {
    GatherByteRows<4>(block, block.destination.integers->input.flip ^ shift,
                      reinterpret_cast<uint8_t*>(copy));
  }

  template <bool kIsSigned, bool kInOctets>
  bool TakeOut(int64_t rows, Leftover* leftovers) const {
    return TakeLeftovers<kIsSigned, kInOctets>(copy, rows, quads_, leftovers);
  }

  /// Each points past its row, so that one index counts up to zero for all.
  template <int kRows>
  [[gnu::always_inline]] void Point(int64_t row, const int32_t* (&rows)[kRows]) const {
    rows[0] = copy + (row + 1) * quads_;
    TENON_UNROLL
    for (int r = 1; r < kRows; ++r) {
      rows[r] = Opaque(rows[r - 1] + quads_);
    }
  }

  /// Calls `visit(begin, end, shift)` as a `QuadRun` has them.
  template <class Visit>
  [[gnu::always_inline]] void ForEachRun(const Visit& visit) const {
    visit(-quads_, 0, quads_);
  }

  int32_t* copy;
  int64_t count;

 private:
  int64_t quads_;
};

class WindowQuads {
 public:
  /// A segment has a quad at least.
  static int64_t ScratchBytes(int64_t rows, int64_t quads) {
    return QuadScratch(rows, quads).inputs + rows * sizeof(void*) + quads * sizeof(Segment);
  }

  static bool AreAlignedTo(const GemmBlock& block, int64_t quads) {
    return (block.staged.pixel_bytes | block.staged.line_step) % (4 * quads) == 0;
  }

  WindowQuads(const GemmBlock& block, int64_t quads, std::byte* scratch)
      : copy(reinterpret_cast<int32_t*>(RoomForCopy(block.staged))),
        count(block.staged.bytes / 4),
        quads_(quads),
        windows_(reinterpret_cast<const int32_t**>(scratch)),
        segments_(reinterpret_cast<Segment*>(windows_ + block.rows)),
        end_(segments_ + block.segments) {
    const auto depth = static_cast<int32_t>(block.segment_depth / 4);
    for (int32_t at = 0; at < block.segments; ++at) {
      const int32_t begin = SegmentOffset(block.staged, at) / 4;
      segments_[at].run = {begin, begin + depth, at * depth - begin};
    }
    PointIntoCopy<4>(block, copy, windows_);
  }

  void Copy(const GemmBlock& block, uint8_t shift) const {
    const Ints flips = SplatInts(static_cast<int32_t>(shift * 0x01010101U));
    const uint8_t* const pixels = block.staged.pixels;
    int32_t* const target = copy;
    for (int64_t quad = 0, end = count; quad < end; quad += kLanes) {
      Store(target + quad, Load<Ints>(pixels + 4 * quad) ^ flips);
    }
  }

  /// The pixels are searched once, as if they were one row.
  template <bool kIsSigned, bool kInOctets>
  bool TakeOut(int64_t rows, Leftover* leftovers) const {
    auto* taken = reinterpret_cast<Leftover*>(copy + count + kLanes);
    return TakeLeftovers<kIsSigned, kInOctets>(copy, 1, count, taken) &&
           GiveToWindows(taken, taken->row == 0 ? rows : 0, leftovers);
  }

  template <int kRows>
  [[gnu::always_inline]] void Point(int64_t row, const int32_t* (&rows)[kRows]) const {
    TENON_UNROLL
    for (int r = 0; r < kRows; ++r) {
      rows[r] = windows_[row + r];
    }
  }

  template <class Visit>
  [[gnu::always_inline]] void ForEachRun(const Visit& visit) const {
    const Segment* segment = segments_;
    do {
      visit(segment->run.begin, segment->run.end, segment->run.shift);
    } while (++segment != end_);
  }

  int32_t* copy;
  int64_t count;

 private:
  struct Segment {
    QuadRun run;
    /// How many of the inputs that were taken out lie before it, in the latest window.
    int32_t passed;
  };

  /// Lists what was taken out of the pixels once for each window that reads it.
  bool GiveToWindows(const Leftover* taken, int64_t rows, Leftover* next) const {
    const Leftover* const full = next + MostLeftovers(rows * quads_);
    for (Segment* segment = segments_; segment != end_; ++segment) {
      segment->passed = 0;
    }
    for (int32_t row = 0; row < rows; ++row) {
      const auto start = static_cast<int32_t>(windows_[row] - copy);
      for (Segment* segment = segments_; segment != end_; ++segment) {
        const QuadRun run = segment->run;
        for (const Leftover* one = taken + segment->passed; one->quad - start < run.end; ++one) {
          if (one->quad - start < run.begin) {
            ++segment->passed;
          } else if (next == full) {
            return false;
          } else {
            *next++ = {row, one->quad - start + run.shift, one->bytes};
          }
        }
      }
    }
    *next = kNoMoreLeftovers;
    return true;
  }

  int64_t quads_;
  const int32_t** windows_;
  Segment* segments_;
  Segment* end_;
};

/// Sets each row's term to `factor` times the sum of its signed bytes.
template <class Quads>
void SumQuadRows(const Quads inputs, int64_t rows, int32_t factor, int32_t* terms) {
  const Ints ones = SplatInts(0x01010101);
  for (int64_t row = 0; row < rows; ++row) {
    const int32_t* quads[1];
    inputs.Point(row, quads);
    Ints sums{};
    inputs.ForEachRun([&](int64_t quad, int64_t end, int64_t /*shift*/) {
      for (; quad + kLanes < end; quad += kLanes) {
        sums = AddQuadProducts(sums, ones, Load<Ints>(quads[0] + quad));
      }
      const Ints is_in_run = LaneNumbers() < static_cast<int32_t>(end - quad);
      sums = AddQuadProducts(sums, ones, Load<Ints>(quads[0] + quad) & is_in_run);
    });
    __m128i total = _mm256_castsi256_si128(Bits(sums));
    total = _mm_add_epi32(total, _mm256_extracti128_si256(Bits(sums), 1));
    total = _mm_add_epi32(total, _mm_unpackhi_epi64(total, total));
    total = _mm_add_epi32(total, _mm_srli_epi64(total, 32));
    terms[row] = static_cast<int32_t>(static_cast<uint32_t>(_mm_cvtsi128_si32(total)) * factor);
  }
}

}  // namespace tenon::cpu::avx2

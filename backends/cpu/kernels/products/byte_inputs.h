// What byte_gemm.h makes of a block's rows before it multiplies them.
#pragma once

#include "cpu/kernels/rows/byte_rows.h"

namespace tenon::cpu::TENON_ISA {

template <int kSize>
struct ByteVector {
  // NOLINTNEXTLINE(modernize-use-using): g++ ignores a dependent size in an alias
  typedef uint8_t Type __attribute__((vector_size(kSize)));
};

/// Copies every segment in pieces of `kSize` bytes, or of the largest power of two that fits. The
/// last piece overlaps the one before, so that nothing past a segment's end is read.
template <int kSize = sizeof(Ints)>
void GatherSegments(const GemmBlock& block, uint8_t flip, int64_t stride, uint8_t* copies) {
  const int64_t count = block.segment_depth;
  if constexpr (kSize > 1) {
    if (count < kSize) {
      return GatherSegments<kSize / 2>(block, flip, stride, copies);
    }
  }
  using Piece = typename ByteVector<kSize>::Type;
  const Piece flips = flip + Piece{};
  const int64_t last = count - kSize;
  const int64_t rows = block.rows;
  const void* const* pointer = block.pointers;
  for (int64_t segments = block.segments; segments > 0; --segments, copies += count) {
    uint8_t* target = copies;
    for (const void* const* const end = pointer + rows; pointer != end; target += stride) {
      const auto* source = static_cast<const uint8_t*>(*pointer++);
      Store(target, Load<Piece>(source) ^ flips);
      for (int64_t k = kSize; kSize == sizeof(Ints) && k < last; k += kSize) {
        Store(target + k, Load<Piece>(source + k) ^ flips);
      }
      Store(target + last, Load<Piece>(source + last) ^ flips);
    }
  }
}

/// Copies the rows, xored with `flip`, `stride` apart. Up to `kGranule` zeros fill the gaps.
template <int kGranule>
void GatherByteRows(const GemmBlock& block, uint8_t flip, int64_t stride, uint8_t* copies) {
  if (block.segments * block.segment_depth < stride) {
    for (int64_t row = block.rows; row > 0; --row) {
      std::memset(copies + row * stride - kGranule, 0, kGranule);
    }
  }
  GatherSegments(block, flip, stride, copies);
}

/// Interleaves two rows, eight bytes at a time.
inline void PairRows(const uint8_t* first, const uint8_t* second, int64_t depth, uint8_t* both) {
  for (int64_t k = 0; k < depth; k += 8) {
    std::memcpy(both + 2 * k, first + k, 8);
    std::memcpy(both + 2 * k + 8, second + k, 8);
  }
}

/// The sum of each row's unsigned inputs, less `shift` for each. It stores whole vectors.
[[gnu::flatten]] inline void SumByteRows(const GemmBlock& shared, int32_t shift,
                                         uint32_t* row_sums) {
  const GemmBlock block = shared;
  const int64_t count = block.segment_depth;
  const int64_t whole = count / kByteLanes * kPanelWidth;
  // Around the middle of their range, the sums stay below 2^24, and so are exact as floats.
  const Widener widen({block.destination.integers->input.flip, 0x80});
  const Ints ones = SplatInts(0x00010001);
  const Ints firsts = 2 * LaneNumbers() - static_cast<int32_t>(count - whole);
  const Ints last_ones = ((firsts < 0) & 1) | ((firsts < -1) & 0x10000);
  for (int64_t first = 0; first < block.rows; first += kLanes) {
    // Past the block's end, its last row is taken again.
    const int64_t highest = block.rows - 1 - first;
    Ints sums[kLanes];
    TENON_UNROLL
    for (Ints& sum : sums) {
      sum = Ints{};
    }
    for (int64_t segment = 0; segment < block.segments; ++segment) {
      const void* const* pointers = block.pointers + segment * block.rows + first;
      const auto add = [&](int64_t k, int64_t left, Ints factors) __attribute__((always_inline)) {
        TENON_UNROLL
        for (int r = 0; r < kLanes; ++r) {
          const auto* source = static_cast<const uint8_t*>(pointers[Least(r, highest)]) + k;
          const auto centered = reinterpret_cast<Ints>(widen.ToShorts(LoadUpTo(source, left)));
          sums[r] = AddPairProducts(sums[r], centered, factors);
        }
      };
      for (int64_t k = 0; k < whole; k += kByteLanes) {
        add(k, kByteLanes, ones);
      }
      if (whole < count) {
        add(whole, count % kByteLanes, last_ones);
      }
    }
    Floats totals[kLanes];
    TENON_UNROLL
    for (int r = 0; r < kLanes; ++r) {
      totals[r] = ToFloats(sums[r]);
    }
    Store(row_sums + first, __builtin_convertvector(SumOfEach(totals), Ints) +
                                static_cast<int32_t>((0x80 - shift) * count * block.segments));
  }
}

}  // namespace tenon::cpu::TENON_ISA

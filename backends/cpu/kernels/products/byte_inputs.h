// What the integer GEMMs make of a block's rows before they multiply them.
#pragma once

#include "cpu/kernels/rows/byte_rows.h"

namespace tenon::cpu::TENON_ISA {

template <int kSize>
struct ByteVector {
  // NOLINTNEXTLINE(modernize-use-using): g++ ignores a dependent size in an alias
  typedef uint8_t Type __attribute__((vector_size(kSize)));
};

/// Calls `copy(source, target)` for each segment of each row. Zeros fill each of the `rows` up to a
/// multiple of `kGranule`.
template <int kGranule, class Element, class Copy>
void ForEachSegment(const GemmBlock& block, Element* rows, const Copy copy) {
  const int64_t count = block.segment_depth;
  const int64_t height = block.rows;
  const int64_t depth = count * block.segments;
  const int64_t stride = DivideRoundingUp(depth, kGranule) * kGranule;
  for (int64_t row = depth < stride ? height : 0; row > 0; --row) {
    std::memset(rows + row * stride - kGranule, 0, kGranule * sizeof(Element));
  }
  const void* const* pointer = block.pointers;
  for (int64_t segments = block.segments; segments > 0; --segments, rows += count) {
    Element* target = rows;
    for (const void* const* const end = pointer + height; pointer != end; target += stride) {
      copy(static_cast<const uint8_t*>(*pointer++), target);
    }
  }
}

/// Copies the rows, xored with `flip`, in pieces of `kSize` bytes, or of the largest power of two
/// that fits. A segment's last piece overlaps the one before, so that nothing past its end is read.
template <int kGranule, int kSize = sizeof(Ints)>
void GatherByteRows(const GemmBlock& block, uint8_t flip, uint8_t* copies) {
  const int64_t last = block.segment_depth - kSize;
  if constexpr (kSize > 1) {
    if (last < 0) {
      return GatherByteRows<kGranule, kSize / 2>(block, flip, copies);
    }
  }
  using Piece = typename ByteVector<kSize>::Type;
  const Piece flips = flip + Piece{};
  ForEachSegment<kGranule>(block, copies, [=](const uint8_t* source, uint8_t* target) {
    Store(target, Load<Piece>(source) ^ flips);
    for (int64_t k = kSize; kSize == sizeof(Ints) && k < last; k += kSize) {
      Store(target + k, Load<Piece>(source + k) ^ flips);
    }
    Store(target + last, Load<Piece>(source + last) ^ flips);
  });
}

/// Interleaves two rows, eight bytes at a time.
inline void PairRows(const uint8_t* first, const uint8_t* second, int64_t depth, uint8_t* both) {
  for (int64_t k = 0; k < depth; k += 8) {
    std::memcpy(both + 2 * k, first + k, 8);
    std::memcpy(both + 2 * k + 8, second + k, 8);
  }
}

/// The sum of each row's inputs, xored with `flip` to be unsigned, less `shift` for each. It stores
/// whole vectors. With `offsets`, a row has one pointer, and its segments lie that far from it.
[[gnu::flatten]] inline void SumByteRows(const GemmBlock& shared, const int32_t* offsets,
                                         uint8_t flip, int32_t shift, uint32_t* row_sums) {
  const GemmBlock block = shared;
  const int64_t count = block.segment_depth;
  const int64_t whole = count / kByteLanes * kPanelWidth;
  // Around the middle of their range, the sums stay below 2^24, and so are exact as floats.
  const Widener widen({flip, 0x80});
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
      const void* const* pointers =
          block.pointers + (offsets != nullptr ? 0 : segment * block.rows) + first;
      const int64_t start = offsets != nullptr ? offsets[segment] : 0;
      const auto add = [&](int64_t k, int64_t left, Ints factors) __attribute__((always_inline)) {
        TENON_UNROLL
        for (int r = 0; r < kLanes; ++r) {
          const auto* source = static_cast<const uint8_t*>(pointers[Least(r, highest)]) + start + k;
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

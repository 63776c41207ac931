// What the quad GEMM makes of a block's rows, so that no sum of 16 bits overflows.
#pragma once

#include "cpu/kernels/avx2/quad_packing.h"

namespace tenon::cpu::avx2 {

/// Inputs that were taken out of one quad of a row.
struct Leftover {
  int32_t row;
  int32_t quad;
  uint32_t bytes;
};

/// Ends a list.
inline constexpr Leftover kNoMoreLeftovers{INT32_MAX, INT32_MAX, 0};

/// Up to this share, splitting costs less than the pair GEMM would.
inline constexpr int64_t kQuadsForEachLeftover = 48;
/// Beyond that share of the rows so far, before a block is given up.
inline constexpr int64_t kSpareLeftovers = 12;

inline Ints InQuadOrder(const int32_t* quads) {
  const Ints order = 0x03010200 + Ints{0, 1, 2, 3, 0, 1, 2, 3} * 0x04040404;
  return reinterpret_cast<Ints>(_mm256_shuffle_epi8(Bits(Load<Ints>(quads)), Bits(order)));
}

template <bool kIsSigned>
Ints RiskyPairs(Ints bytes) {
  return kIsSigned ? BeyondSignedLimit(bytes) : BeyondUnsignedLimit(bytes);
}

/// All bits set in both quads of an octet, if a pair of the first and the same pair of the second
/// are together beyond the limit. Signed bytes are summed by sign, as either may meet the large
/// weights.
template <bool kIsSigned>
Ints RiskyOctets(Ints bytes) {
  const auto fours = [](__m256i magnitudes) {
    const __m256i pairs = _mm256_maddubs_epi16(magnitudes, _mm256_set1_epi8(1));
    return reinterpret_cast<Shorts>(_mm256_add_epi16(pairs, _mm256_shuffle_epi32(pairs, 0xB1)));
  };
  if constexpr (kIsSigned) {
    const __m256i positive = _mm256_max_epi8(Bits(bytes), __m256i{});
    const __m256i negative = _mm256_sub_epi8(positive, Bits(bytes));
    return reinterpret_cast<Ints>((fours(positive) > 128) | (fours(negative) > 128));
  } else {
    return reinterpret_cast<Ints>(fours(Bits(bytes)) > 256);
  }
}

inline unsigned LanesOf(Ints mask) {
  return _mm256_movemask_ps(reinterpret_cast<__m256>(mask != 0));
}

/// Judges copied rows of `count` quads in all by a sample.
template <bool kIsSigned>
bool HasFewRiskyOctets(const int32_t* rows, int64_t count) {
  constexpr int64_t kSamples = 32;
  // An odd step meets all the parts of a row.
  const int64_t step = (count / kLanes / kSamples | 1) * kLanes;
  int64_t sampled = 0;
  int64_t risky = 0;
  for (int64_t first = 0; first < count; first += step, sampled += kLanes) {
    risky += __builtin_popcount(LanesOf(RiskyOctets<kIsSigned>(InQuadOrder(rows + first))));
  }
  return risky * kQuadsForEachLeftover <= sampled;
}

/// Puts copied rows in the weights' order, and takes out the second input of each risky pair. With
/// `kInOctets` it takes out the second quad of each risky octet too.
/// Returns false, early, if the leftovers are not rare.
template <bool kIsSigned, bool kInOctets>
bool TakeLeftovers(int32_t* rows, int64_t row_count, int64_t quads, Leftover* leftovers) {
  const Leftover* const start = leftovers;
  const auto take = [&](int64_t at, int32_t mask) {
    *leftovers++ = {static_cast<int32_t>(at / quads), static_cast<int32_t>(at % quads),
                    static_cast<uint32_t>(rows[at] & mask)};
    rows[at] &= ~mask;
  };
  for (int64_t first = 0; first < row_count * quads; first += kLanes) {
    const Ints bytes = InQuadOrder(rows + first);
    const Ints risky = kInOctets ? RiskyOctets<kIsSigned>(bytes) : RiskyPairs<kIsSigned>(bytes);
    Store(rows + first, bytes);
    for (unsigned lanes = LanesOf(risky); lanes != 0; lanes &= lanes - 1) {
      if (leftovers - start >= kSpareLeftovers + first / kQuadsForEachLeftover) {
        return false;
      }
      const int lane = __builtin_ctz(lanes);
      if (!kInOctets || (LanesOf(RiskyPairs<kIsSigned>(bytes)) >> lane & 1) != 0) {
        take(first + lane, ~kFirstOfPairs);
      }
      if (kInOctets && lane % 2 == 1) {
        take(first + lane, -1);
      }
    }
  }
  *leftovers = kNoMoreLeftovers;
  return true;
}

}  // namespace tenon::cpu::avx2

// Narrowing four vectors of sums to one of bytes, for the sets that have `PackFour`.
#pragma once

#include "cpu/kernels/products/byte_inputs.h"

namespace tenon::cpu::TENON_ISA {

/// A whole vector of bytes.
using FullBytes = uint8_t __attribute__((vector_size(sizeof(Ints))));

/// A `Narrowing` in registers. Values count from the lowest, which saturation then enforces. The
/// bytes come in the order of `PackFour`.
class FourNarrower {
 public:
  explicit FourNarrower(const Narrowing& narrowing)
      : highest_(Splat(static_cast<float>(narrowing.highest - narrowing.zero_point))),
        offset_(SplatShorts(narrowing.zero_point - narrowing.lowest)),
        range_(static_cast<uint8_t>(narrowing.highest - narrowing.lowest) + FullBytes{}),
        lowest_(static_cast<uint8_t>(narrowing.lowest) + FullBytes{}) {}

  /// The upper bound comes first, in floats, since a conversion that overflows turns negative.
  [[gnu::always_inline]] FullBytes operator()(const Floats (&steps)[4]) const {
    const auto round = [&](int at) { return RoundToInts(Min(steps[at], highest_)); };
    return Pack({round(0), round(1), round(2), round(3)}) + lowest_;
  }

  /// For steps that int32 is known to hold.
  [[gnu::always_inline]] FullBytes OfSmall(const Floats (&steps)[4]) const {
    const FullBytes bytes = Pack({RoundToInts(steps[0]), RoundToInts(steps[1]),
                                  RoundToInts(steps[2]), RoundToInts(steps[3])});
    return (bytes < range_ ? bytes : range_) + lowest_;
  }

 private:
  [[gnu::always_inline]] FullBytes Pack(const Ints (&values)[4]) const {
    return reinterpret_cast<FullBytes>(PackFour(values, offset_));
  }

  Floats highest_;
  Shorts offset_;
  FullBytes range_;
  FullBytes lowest_;
};

/// Puts the bytes from `PackFour` in the order of its vectors.
[[gnu::always_inline]] inline FullBytes InVectorOrder(FullBytes packed) {
  const auto words = reinterpret_cast<Ints>(packed);
  const Ints lanes = LaneNumbers();
  return reinterpret_cast<FullBytes>(
      Shuffled(words, words, lanes % (kLanes / 4) * 4 + lanes / (kLanes / 4)));
}

template <int kSize>
struct WordVector {
  // NOLINTNEXTLINE(modernize-use-using): g++ ignores a dependent size in an alias
  typedef uint64_t Type __attribute__((vector_size(kSize)));
};

/// One of the equal parts of `kSize` bytes that a vector has.
template <int kSize>
[[gnu::always_inline]] inline auto PartOf(FullBytes bytes, int part) {
  // Copied as bytes, the part would pass through memory.
  const auto words = reinterpret_cast<typename WordVector<sizeof(bytes)>::Type>(bytes);
  typename WordVector<kSize>::Type taken{};
  TENON_UNROLL
  for (int word = 0; word < kSize / 8; ++word) {
    taken[word] = words[part * kSize / 8 + word];
  }
  return reinterpret_cast<typename ByteVector<kSize>::Type>(taken);
}

}  // namespace tenon::cpu::TENON_ISA

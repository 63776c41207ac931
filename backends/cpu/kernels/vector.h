// What kernels are written in. They are compiled for each instruction set in the namespace
// TENON_ISA, so that the linker can never take one set's code for another's. For the same reason a
// kernel calls no inline function from outside that namespace, the standard library's included.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

// The build names the set, the first set that has the same vectors, and that one's primitives.
#if defined(TENON_PRIMITIVES)
#include TENON_PRIMITIVES
#else
#define TENON_ISA portable
#define TENON_VECTORS portable
#include "cpu/kernels/portable/primitives.h"
#endif

/// Sums stay in registers only if every loop over them is unrolled, which -O2 does not do unasked.
#define TENON_UNROLL _Pragma("GCC unroll 32")

namespace tenon::cpu::TENON_ISA {

/// Elements in `Bytes` and `Shorts`.
inline constexpr int kByteLanes = 2 * kLanes;
/// Columns in a panel of weights. A row of a panel's 8-bit results is one `Bytes`.
inline constexpr int kPanelWidth = kByteLanes;
inline constexpr float kInfinity = __builtin_inff();

/// For a sum that may wrap on the way, though no result does.
using Wrapping = uint32_t __attribute__((vector_size(sizeof(Ints))));
/// `Bytes`, eight at a time.
using ByteWords = uint64_t __attribute__((vector_size(sizeof(Bytes))));

constexpr int64_t Least(int64_t a, int64_t b) {
  return a < b ? a : b;
}

constexpr int64_t Most(int64_t a, int64_t b) {
  return a > b ? a : b;
}

constexpr int64_t DivideRoundingUp(int64_t count, int64_t size) {
  return (count + size - 1) / size;
}

template <class Vector = Floats>
Vector Load(const void* source) {
  Vector vector;
  std::memcpy(&vector, source, sizeof(vector));
  return vector;
}

template <class Vector>
void Store(void* target, Vector vector) {
  std::memcpy(target, &vector, sizeof(vector));
}

/// Subtracting zero, unlike adding it, keeps -0 and so costs no instruction.
inline Floats Splat(float value) {
  return value - Floats{};
}

inline Ints SplatInts(int32_t value) {
  return value + Ints{};
}

inline Shorts SplatShorts(int32_t value) {
  return static_cast<int16_t>(value) + Shorts{};
}

inline Floats ToFloats(Ints values) {
  return __builtin_convertvector(values, Floats);
}

/// Copies up to `kSize` * 2 bytes as two pieces that may overlap, without calling the C library.
template <int kSize>
[[gnu::always_inline]] inline void CopyFew(void* target, const void* source, int64_t bytes) {
  if (bytes >= kSize) {
    std::memcpy(target, source, kSize);
    std::memcpy(static_cast<char*>(target) + bytes - kSize,
                static_cast<const char*>(source) + bytes - kSize, kSize);
  } else if constexpr (kSize > 1) {
    CopyFew<kSize / 2>(target, source, bytes);
  }
}

/// Reads up to eight bytes, as two pieces that may overlap.
[[gnu::always_inline]] inline uint64_t LoadWordUpTo(const uint8_t* source, int64_t count) {
  if (count >= 8) {
    return Load<uint64_t>(source);
  }
  if (count >= 4) {
    return Load<uint32_t>(source) | uint64_t{Load<uint32_t>(source + count - 4)} << 8 * (count - 4);
  }
  if (count >= 2) {
    return Load<uint16_t>(source) | uint64_t{Load<uint16_t>(source + count - 2)} << 8 * (count - 2);
  }
  return count == 1 ? *source : 0;
}

/// Reads min(`count`, the vector's length) elements. The other lanes are zero.
[[gnu::always_inline]] inline Floats LoadUpTo(const float* source, int64_t count) {
  return count >= kLanes ? Load(source) : LoadFirst(source, count);
}

[[gnu::always_inline]] inline Bytes LoadUpTo(const uint8_t* source, int64_t count) {
  if (count >= kByteLanes) [[likely]] {
    return Load<Bytes>(source);
  }
#if defined(TENON_MASKS_MEMORY)
  return LoadFirst(source, count);
#else
  // Built in registers: a vector load would have to wait for pieces that were stored on the stack.
  ByteWords words{};
  TENON_UNROLL
  for (int word = 0; word < kByteLanes / 8; ++word) {
    words[word] = LoadWordUpTo(source + 8 * word, count - 8 * word);
  }
  return reinterpret_cast<Bytes>(words);
#endif
}

/// Writes min(`count`, the vector's length) elements.
template <class Element, class Vector>
[[gnu::always_inline]] inline void StoreUpTo(Element* target, Vector vector, int64_t count) {
  constexpr int64_t kElementSize = sizeof(Element);
  constexpr int64_t kVectorSize = sizeof(Vector);
  if (count >= kVectorSize / kElementSize) [[likely]] {
    Store(target, vector);
  } else if (count == kVectorSize / kElementSize / 2) {
    std::memcpy(target, &vector, kVectorSize / 2);
  } else {
#if defined(TENON_MASKS_MEMORY)
    // A load of what lies just past a masked store has to wait for it, so it comes last.
    if (count == kVectorSize / kElementSize / 4) {
      std::memcpy(target, &vector, kVectorSize / 4);
    } else {
      StoreFirstBytes(target, vector, count * kElementSize);
    }
#else
    const Vector copy = vector;
    CopyFew<kVectorSize / 2>(target, &copy, count * kElementSize);
#endif
  }
}

[[gnu::always_inline]] inline Ints LaneNumbers() {
  Ints lanes{};
  TENON_UNROLL
  for (int lane = 0; lane < kLanes; ++lane) {
    lanes[lane] = lane;
  }
  return lanes;
}

/// Lane k takes lane `sources[k]`, a constant. The lanes of `b` are numbered after those of `a`.
template <class Vector, class Sources>
[[gnu::always_inline]] inline Vector Shuffled(Vector a, Vector b, Sources sources) {
#if defined(__clang__)
  constexpr int kCount = sizeof(Vector) / sizeof(a[0]);
  Vector shuffled{};
  TENON_UNROLL
  for (int lane = 0; lane < kCount; ++lane) {
    shuffled[lane] = (sources[lane] < kCount ? a : b)[sources[lane] % kCount];
  }
  return shuffled;
#else
  return __builtin_shuffle(a, b, sources);
#endif
}

/// Combines all the lanes, as a tree, and gives the result in each.
template <int kDistance = kLanes / 2, class Vector, class Combine>
[[gnu::always_inline]] inline Vector CombineLanes(Vector x, const Combine& combine) {
  if constexpr (kDistance == 0) {
    return x;
  } else {
    return CombineLanes<kDistance / 2>(combine(x, Shuffled(x, x, LaneNumbers() ^ kDistance)),
                                       combine);
  }
}

/// Which lanes of two vectors make the first of them, when the blocks of `kDistance` beside the
/// diagonal change places. The second has those that lie `kDistance` further.
template <int kDistance>
[[gnu::always_inline]] inline Ints LanesOfUpperRow() {
  return LaneNumbers() + (((LaneNumbers() & kDistance) != 0) & (kLanes - kDistance));
}

/// Lane k combines the lanes of `x[k]`, as `CombineLanes` does. It overwrites `x`.
template <int kDistance = kLanes / 2, class Vector, class Combine>
[[gnu::always_inline]] inline Vector CombineLanesOfEach(Vector (&x)[kLanes],
                                                        const Combine& combine) {
  if constexpr (kDistance == 0) {
    return x[0];
  } else {
    const Ints lanes = LanesOfUpperRow<kDistance>();
    TENON_UNROLL
    for (int row = 0; row < kDistance; ++row) {
      x[row] = combine(Shuffled(x[row], x[row + kDistance], lanes),
                       Shuffled(x[row], x[row + kDistance], lanes + kDistance));
    }
    return CombineLanesOfEach<kDistance / 2>(x, combine);
  }
}

#if !defined(TENON_ORDERS_PAIR_PRODUCTS)
/// `AddPairProducts` for two sums that share a factor.
inline void AddPairProductsTwice(Ints (&sums)[2], Ints a, Ints low, Ints high) {
  sums[0] = AddPairProducts(sums[0], a, low);
  sums[1] = AddPairProducts(sums[1], a, high);
}

/// `AddPairProducts` where `b` is in memory and is used only once.
inline Ints AddPairProductsFrom(Ints sum, Ints a, const Ints& b) {
  return AddPairProducts(sum, a, b);
}
#endif

/// The first `count` lanes of `values`, and then those of `others`.
inline Floats KeepFirst(Floats values, int64_t count, Floats others) {
  return LaneNumbers() < static_cast<int32_t>(Least(count, kLanes)) ? values : others;
}

/// NaN stays NaN.
inline Floats Clamp(Floats x, Floats lowest, Floats highest) {
  return Min(highest, Max(lowest, x));
}

/// All bits set, itself a NaN, in the lanes that hold one.
inline Ints IsNan(Floats x) {
  return x != x;  // NOLINT(misc-redundant-expression): true of NaN alone
}

/// Whether a comparison holds in every lane.
inline bool All(Ints mask) {
  using Words = uint64_t __attribute__((vector_size(sizeof(Ints))));
  const auto words = reinterpret_cast<Words>(mask);
  uint64_t common = words[0];
  TENON_UNROLL
  for (int word = 1; word < kLanes / 2; ++word) {
    common &= words[word];
  }
  return common == UINT64_MAX;
}

inline Floats MinOrNan(Floats a, Floats b) {
  return reinterpret_cast<Floats>(reinterpret_cast<Ints>(Min(b, a)) | IsNan(b));
}

inline Floats MaxOrNan(Floats a, Floats b) {
  return reinterpret_cast<Floats>(reinterpret_cast<Ints>(Max(b, a)) | IsNan(b));
}

/// Hides from the compiler how a pointer or an offset was computed, so that it steps that one
/// pointer through an unrolled loop and does not keep a multiple of the stride in a register for
/// each use.
template <class T>
[[gnu::always_inline]] inline T Opaque(T value) {
  asm("" : "+r"(value));
  return value;
}

/// The vector, computed in its place among others that are marked so.
[[gnu::always_inline]] inline Floats InOrder(Floats x) {
  Pin(x);
  return x;
}

}  // namespace tenon::cpu::TENON_ISA

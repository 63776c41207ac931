#include "base/plane_copy.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <type_traits>
#include <utility>

namespace tenon {
namespace {

/// The two innermost loops, in blocks, so that a transposition reuses the cache lines it reads.
template <int64_t kRun>
void CopyPlane(const CopyLoops& loops, const std::byte* source, std::byte* target) {
  constexpr int64_t kBlock = 64;
  const int64_t run = loops.run;
  const CopyAxis inner = loops.axes[0];
  const CopyAxis outer = loops.axes[1];
  for (int64_t first = 0; first < inner.count; first += kBlock) {
    const int64_t last = std::min(first + kBlock, inner.count);
    for (int64_t row = 0; row < outer.count; ++row) {
      const std::byte* from = source + row * outer.source;
      std::byte* to = target + row * outer.target;
      for (int64_t column = first; column < last; ++column) {
        CopyRun<kRun>(to + column * inner.target, from + column * inner.source, run);
      }
    }
  }
}

using Bytes = uint8_t __attribute__((vector_size(16)));
using Words = uint32_t __attribute__((vector_size(16)));
using Halves = uint64_t __attribute__((vector_size(16)));

/// The elements of one half of `a` and of `b`, in turn.
template <size_t kHalf, class Vector, size_t... kLanes>
Vector Interleave(Vector a, Vector b, std::index_sequence<kLanes...> /*lanes*/) {
  constexpr size_t kCount = sizeof...(kLanes);
#if defined(__clang__)
  return __builtin_shufflevector(a, b, (kLanes / 2 + kLanes % 2 * kCount + kHalf * kCount / 2)...);
#else
  return __builtin_shuffle(a, b,
                           Vector{(kLanes / 2 + kLanes % 2 * kCount + kHalf * kCount / 2)...});
#endif
}

/// Two rounds of this transpose 4 x 4 words.
template <class Vector>
void InterleaveFour(std::array<Vector, 4>& rows) {
  constexpr auto kLanes = std::make_index_sequence<sizeof(Vector) / sizeof(rows[0][0])>();
  rows = {Interleave<0>(rows[0], rows[2], kLanes), Interleave<1>(rows[0], rows[2], kLanes),
          Interleave<0>(rows[1], rows[3], kLanes), Interleave<1>(rows[1], rows[3], kLanes)};
}

struct WordSquare {
  static constexpr int64_t kRun = 4;
  static constexpr int64_t kSide = 4;

  static void Transpose(const std::byte* from, int64_t from_step, std::byte* to, int64_t to_step) {
    std::array<Words, 4> rows;
#pragma GCC unroll 4
    for (int row = 0; row < 4; ++row) {
      std::memcpy(&rows[row], from + row * from_step, sizeof(Words));
    }
    InterleaveFour(rows);
    InterleaveFour(rows);
#pragma GCC unroll 4
    for (int row = 0; row < 4; ++row) {
      std::memcpy(to + row * to_step, &rows[row], sizeof(Words));
    }
  }
};

struct ByteSquare {
  static constexpr int64_t kRun = 1;
  static constexpr int64_t kSide = 8;

  static void Transpose(const std::byte* from, int64_t from_step, std::byte* to, int64_t to_step) {
    const auto load = [&](int row) {
      uint64_t bytes = 0;
      std::memcpy(&bytes, from + row * from_step, sizeof(bytes));
      return reinterpret_cast<Bytes>(Halves{bytes, 0});
    };
    std::array<Bytes, 4> pairs;
#pragma GCC unroll 4
    for (int row = 0; row < 4; ++row) {
      pairs[row] = Interleave<0>(load(row), load(row + 4), std::make_index_sequence<16>());
    }
    InterleaveFour(pairs);
    InterleaveFour(pairs);
#pragma GCC unroll 8
    for (int row = 0; row < 8; ++row) {
      const uint64_t bytes = reinterpret_cast<Halves>(pairs[row / 2])[row % 2];
      std::memcpy(to + row * to_step, &bytes, sizeof(bytes));
    }
  }
};

/// `CopyPlane`, in squares where the source is dense along the outer loop and the target along the
/// inner one.
template <class Square>
void CopyPlaneInSquares(const CopyLoops& loops, const std::byte* source, std::byte* target) {
  constexpr int64_t kBlock = 64;
  constexpr int64_t kSide = Square::kSide;
  constexpr int64_t kRun = Square::kRun;
  const CopyAxis inner = loops.axes[0];
  const CopyAxis outer = loops.axes[1];
  if (inner.target != kRun || outer.source != kRun || std::min(inner.count, outer.count) < kSide) {
    return CopyPlane<kRun>(loops, source, target);
  }
  const int64_t rows = outer.count / kSide * kSide;
  for (int64_t first = 0; first < inner.count; first += kBlock) {
    const int64_t last = std::min(first + kBlock, inner.count);
    for (int64_t row = 0; row < rows; row += kSide) {
      for (int64_t next = first; next < last; next += kSide) {
        // The last square overlaps the one before it.
        const int64_t column = std::min(next, inner.count - kSide);
        Square::Transpose(source + row * kRun + column * inner.source, inner.source,
                          target + row * outer.target + column * kRun, outer.target);
      }
    }
  }
  if (rows < outer.count) {
    CopyLoops rest = loops;
    rest.axes[1].count -= rows;
    CopyPlane<kRun>(rest, source + rows * kRun, target + rows * outer.target);
  }
}

/// A vector of pixels from two to four planes. With three, of bytes, it writes one past their end.
template <class Vector, int kPlanes>
void InterleavePixels(const std::byte* source, int64_t plane_bytes, std::byte* target) {
  std::array<Vector, 4> planes{};
#pragma GCC unroll 4
  for (int plane = 0; plane < kPlanes; ++plane) {
    std::memcpy(&planes[kPlanes == 2 ? 2 * plane : plane], source + plane * plane_bytes,
                sizeof(Vector));
  }
  InterleaveFour(planes);
  if constexpr (kPlanes == 2) {
    std::memcpy(target, planes.data(), sizeof(Vector));
    std::memcpy(target + sizeof(Vector), &planes[1], sizeof(Vector));
  } else {
    InterleaveFour(planes);
    const auto pixels = std::bit_cast<std::array<uint32_t, sizeof(Vector)>>(planes);
#pragma GCC unroll 16
    for (size_t pixel = 0; pixel < pixels.size(); ++pixel) {
      std::memcpy(target + pixel * kPlanes, &pixels[pixel], sizeof(uint32_t));
    }
  }
}

/// A few planes on their way to channels last, or the halves of a channel shuffle.
template <class Vector, int kPlanes>
void InterleavePlanes(const CopyLoops& loops, const std::byte* source, std::byte* target) {
  constexpr int64_t kStep = sizeof(Vector);
  const int64_t plane_bytes = loops.axes[0].source;
  const int64_t whole = loops.axes[1].count * loops.run - (kPlanes == 3 ? 1 : 0);
  for (int64_t next = 0; next < whole; next += kStep) {
    // The last vector overlaps the one before it.
    const int64_t at = std::min(next, whole - kStep);
    InterleavePixels<Vector, kPlanes>(source + at, plane_bytes, target + at * kPlanes);
  }
  for (int plane = 0; kPlanes == 3 && plane < kPlanes; ++plane) {
    target[whole * kPlanes + plane] = source[whole + plane * plane_bytes];
  }
}

/// Zero unless the two innermost loops interleave dense planes of more than a vector.
int64_t InterleavedPlanes(const CopyLoops& loops) {
  const CopyAxis inner = loops.axes[0];
  const CopyAxis outer = loops.axes[1];
  return inner.target == loops.run && outer.source == loops.run &&
                 outer.target == inner.count * loops.run &&
                 outer.count * loops.run > int64_t{sizeof(Bytes)}
             ? inner.count
             : 0;
}

/// A plane whose rows take every second word, as when an image is halved.
void CopyEvenWords(const CopyLoops& loops, const std::byte* source, std::byte* target) {
  const CopyAxis inner = loops.axes[0];
  const CopyAxis outer = loops.axes[1];
  for (int64_t row = 0; row < outer.count; ++row) {
    const std::byte* from = source + row * outer.source;
    std::byte* to = target + row * outer.target;
    int64_t column = 0;
    // Each step reads the word after the last that it takes.
    for (; column + 4 < inner.count; column += 4) {
      constexpr auto kFour = std::make_index_sequence<4>();
      Words low;
      Words high;
      std::memcpy(&low, from + column * 8, sizeof(low));
      std::memcpy(&high, from + column * 8 + sizeof(low), sizeof(high));
      const Words even =
          Interleave<0>(Interleave<0>(low, high, kFour), Interleave<1>(low, high, kFour), kFour);
      std::memcpy(to + column * 4, &even, sizeof(even));
    }
    for (; column < inner.count; ++column) {
      std::memcpy(to + column * 4, from + column * 8, 4);
    }
  }
}

/// Whether each row repeats one element, and the target has no gaps.
bool SpreadsElements(const CopyLoops& loops) {
  const CopyAxis inner = loops.axes[0];
  return inner.source == 0 && inner.target == loops.run &&
         loops.axes[1].target == inner.count * loops.run;
}

/// A row's last vector passes into the next rows, so the last of them are copied by elements.
template <class Vector>
void SpreadElements(const CopyLoops& loops, const std::byte* source, std::byte* target) {
  constexpr int64_t kStep = sizeof(Vector);
  const CopyAxis outer = loops.axes[1];
  std::remove_cvref_t<decltype(Vector{}[0])> element = 0;
  CopyLoops rest = loops;
  rest.axes[1].count = std::min(outer.count, (kStep - 1) / outer.target + 1);
  for (int64_t row = rest.axes[1].count; row < outer.count; ++row) {
    std::memcpy(&element, source, sizeof(element));
    const Vector elements = element + Vector{};
    for (int64_t at = 0; at < outer.target; at += kStep) {
      std::memcpy(target + at, &elements, kStep);
    }
    source += outer.source;
    target += outer.target;
  }
  CopyPlane<sizeof(element)>(rest, source, target);
}

}  // namespace

void CopyInnerLoops(const CopyLoops& loops, const std::byte* source, std::byte* target) {
  if (SpreadsElements(loops) && (loops.run == 1 || loops.run == 4)) {
    return (loops.run == 1 ? SpreadElements<Bytes> : SpreadElements<Words>)(loops, source, target);
  }
  const int64_t planes = InterleavedPlanes(loops);
  switch (loops.run) {
    case 1:
      return (planes == 2   ? InterleavePlanes<Bytes, 2>
              : planes == 3 ? InterleavePlanes<Bytes, 3>
              : planes == 4 ? InterleavePlanes<Bytes, 4>
                            : CopyPlaneInSquares<ByteSquare>)(loops, source, target);
    case 2:
      return CopyPlane<2>(loops, source, target);
    case 4:
      if (planes == 2) {
        return InterleavePlanes<Words, 2>(loops, source, target);
      }
      return loops.axes[0].source == 8 && loops.axes[0].target == 4
                 ? CopyEvenWords(loops, source, target)
                 : CopyPlaneInSquares<WordSquare>(loops, source, target);
    case 8:
      return CopyPlane<8>(loops, source, target);
    default:
      return CopyPlane<0>(loops, source, target);
  }
}

}  // namespace tenon

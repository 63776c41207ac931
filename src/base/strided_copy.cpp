#include "base/strided_copy.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <ranges>

namespace tenon {
namespace {

/// One loop of the copy, with strides in bytes.
struct Axis {
  int64_t count = 1;
  int64_t source = 0;
  int64_t target = 0;
};

/// The loops, innermost first, and the bytes that one step of the innermost copies.
struct Loops {
  std::array<Axis, Shape::kMaxRank> axes{};
  int rank = 0;
  int64_t run = 0;
};

/// Drops axes of size 1 and merges those that are contiguous on both sides.
Loops Simplify(const Shape& shape, int64_t element_size, const Strides& source,
               const Strides& target) {
  Loops loops{.run = element_size};
  for (int index = shape.Rank() - 1; index >= 0; --index) {
    const Axis axis{shape[index], source[index] * element_size, target[index] * element_size};
    Axis* inner = loops.rank > 0 ? &loops.axes[loops.rank - 1] : nullptr;
    if (axis.count == 1) {
      continue;
    }
    if (inner == nullptr && axis.source == loops.run && axis.target == loops.run) {
      loops.run *= axis.count;
    } else if (inner != nullptr && axis.source == inner->source * inner->count &&
               axis.target == inner->target * inner->count) {
      inner->count *= axis.count;
    } else {
      loops.axes[loops.rank++] = axis;
    }
  }
  return loops;
}

/// The two innermost loops, in blocks, so that a transposition reuses the cache lines it reads.
/// `kRun` is the run's size, or 0 if that is known only at run time.
template <int64_t kRun>
void CopyPlane(const Loops& loops, const std::byte* source, std::byte* target) {
  constexpr int64_t kBlock = 64;
  const Axis inner = loops.axes[0];
  const Axis outer = loops.axes[1];
  for (int64_t first = 0; first < inner.count; first += kBlock) {
    const int64_t last = std::min(first + kBlock, inner.count);
    for (int64_t row = 0; row < outer.count; ++row) {
      const std::byte* from = source + row * outer.source;
      std::byte* to = target + row * outer.target;
      for (int64_t column = first; column < last; ++column) {
        std::memcpy(to + column * inner.target, from + column * inner.source,
                    kRun != 0 ? kRun : loops.run);
      }
    }
  }
}

using FourWords = uint32_t __attribute__((vector_size(16)));

/// `CopyPlane` where the source's words are adjacent along the outer loop, and the target's along
/// the inner one. Each has four or more. The last block of each overlaps the one before it.
void TransposePlane(const Loops& loops, const std::byte* source, std::byte* target) {
  constexpr int64_t kBlock = 64;
  constexpr int64_t kWord = sizeof(uint32_t);
  const Axis inner = loops.axes[0];
  const Axis outer = loops.axes[1];
  const auto low = [](FourWords x, FourWords y) { return FourWords{x[0], y[0], x[1], y[1]}; };
  const auto high = [](FourWords x, FourWords y) { return FourWords{x[2], y[2], x[3], y[3]}; };
  const auto load = [](const std::byte* from) {
    FourWords words;
    std::memcpy(&words, from, sizeof(words));
    return words;
  };
  const auto store = [](std::byte* to, FourWords words) { std::memcpy(to, &words, sizeof(words)); };
  for (int64_t first = 0; first < inner.count; first += kBlock) {
    const int64_t last = std::min(first + kBlock, inner.count);
    for (int64_t next_row = 0; next_row < outer.count; next_row += 4) {
      const int64_t row = std::min(next_row, outer.count - 4);
      for (int64_t next = first; next < last; next += 4) {
        const int64_t column = std::min(next, inner.count - 4);
        const std::byte* from = source + row * kWord + column * inner.source;
        std::byte* to = target + row * outer.target + column * kWord;
        const FourWords a = load(from);
        const FourWords b = load(from + inner.source);
        const FourWords c = load(from + 2 * inner.source);
        const FourWords d = load(from + 3 * inner.source);
        store(to, low(low(a, c), low(b, d)));
        store(to + outer.target, high(low(a, c), low(b, d)));
        store(to + 2 * outer.target, low(high(a, c), high(b, d)));
        store(to + 3 * outer.target, high(high(a, c), high(b, d)));
      }
    }
  }
}

bool IsTransposition(const Loops& loops) {
  const Axis& inner = loops.axes[0];
  const Axis& outer = loops.axes[1];
  return inner.target == loops.run && outer.source == loops.run && inner.count >= 4 &&
         outer.count >= 4;
}

void CopyFrom(const Loops& loops, int level, const std::byte* source, std::byte* target) {
  if (level >= 2) {
    const Axis& axis = loops.axes[level];
    for (int64_t index = 0; index < axis.count; ++index) {
      CopyFrom(loops, level - 1, source + index * axis.source, target + index * axis.target);
    }
    return;
  }
  switch (loops.run) {
    case 1:
      return CopyPlane<1>(loops, source, target);
    case 2:
      return CopyPlane<2>(loops, source, target);
    case 4:
      return IsTransposition(loops) ? TransposePlane(loops, source, target)
                                    : CopyPlane<4>(loops, source, target);
    case 8:
      return CopyPlane<8>(loops, source, target);
    default:
      return CopyPlane<0>(loops, source, target);
  }
}

}  // namespace

void CopyStrided(const Shape& shape, size_t element_size, const void* source,
                 const Strides& source_strides, void* target, const Strides& target_strides) {
  const bool in_place =
      source == target && std::ranges::all_of(std::views::iota(0, shape.Rank()), [&](int axis) {
        return shape[axis] == 1 || source_strides[axis] == target_strides[axis];
      });
  if (in_place || std::find(shape.begin(), shape.end(), 0) != shape.end()) {
    return;
  }
  const Loops loops =
      Simplify(shape, static_cast<int64_t>(element_size), source_strides, target_strides);
  CopyFrom(loops, loops.rank - 1, static_cast<const std::byte*>(source),
           static_cast<std::byte*>(target));
}

}  // namespace tenon

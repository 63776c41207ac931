#include "base/strided_copy.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <ranges>
#include <utility>

#include "base/interruption.h"
#include "base/plane_copy.h"

namespace tenon {
namespace {

/// Drops axes of size 1 and merges those that are contiguous on both sides.
CopyLoops Simplify(const Shape& shape, int64_t element_size, const Strides& source,
                   const Strides& target) {
  CopyLoops loops{.run = element_size};
  for (int index = shape.Rank() - 1; index >= 0; --index) {
    const CopyAxis axis{shape[index], source[index] * element_size, target[index] * element_size};
    CopyAxis* inner = loops.rank > 0 ? &loops.axes[loops.rank - 1] : nullptr;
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

void CopyFrom(const CopyLoops& loops, int level, const std::byte* source, std::byte* target) {
  if (level >= 2) {
    const CopyAxis& axis = loops.axes[level];
    for (int64_t index = 0; index < axis.count; ++index) {
      CopyFrom(loops, level - 1, source + index * axis.source, target + index * axis.target);
    }
    return;
  }
  CopyInnerLoops(loops, source, target);
}

/// Halves the longest loop until a part is short enough to go uncounted, which keeps the parts of a
/// transposition square.
void CopyInParts(const CopyLoops& loops, const std::byte* source, std::byte* target) {
  constexpr int64_t kMostSteps = int64_t{1} << 18;
  constexpr int64_t kMostUncountedSteps = 256;
  constexpr int64_t kBytesInStep = 32;
  int64_t steps = 1 + loops.run / kBytesInStep;
  int longest = 0;
  for (int level = 0; level < loops.rank; ++level) {
    steps *= loops.axes[level].count;
    longest = loops.axes[level].count >= loops.axes[longest].count ? level : longest;
  }
  const CopyAxis axis = loops.axes[longest];
  if (steps <= kMostSteps) {
    if (steps > kMostUncountedSteps) {
      CountWork(4 * steps);
    }
    CopyFrom(loops, loops.rank - 1, source, target);
  } else if (axis.count == 1) {
    CopyDense(target, source, loops.run);
  } else {
    const int64_t half = axis.count / 2;
    CopyLoops part = loops;
    part.axes[longest].count = half;
    CopyInParts(part, source, target);
    part.axes[longest].count = axis.count - half;
    CopyInParts(part, source + half * axis.source, target + half * axis.target);
  }
}

constexpr double kCyclesPerByte = 0.25;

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
  const CopyLoops loops =
      Simplify(shape, static_cast<int64_t>(element_size), source_strides, target_strides);
  CopyInParts(loops, static_cast<const std::byte*>(source), static_cast<std::byte*>(target));
}

void CopyDense(void* target, const void* source, size_t bytes) {
  ForEachPiece(0, source == target ? 0 : bytes, kCyclesPerByte, [=](int64_t begin, int64_t end) {
    std::memcpy(static_cast<std::byte*>(target) + begin,
                static_cast<const std::byte*>(source) + begin, end - begin);
  });
}

void FillBytes(void* target, int byte, size_t bytes) {
  ForEachPiece(0, bytes, kCyclesPerByte, [=](int64_t begin, int64_t end) {
    std::memset(static_cast<std::byte*>(target) + begin, byte, end - begin);
  });
}

}  // namespace tenon

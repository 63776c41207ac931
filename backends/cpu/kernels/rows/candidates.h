// The scans of top-k and of non-maximum suppression: for high scores, and for boxes that overlap.
#pragma once

#include "cpu/kernels/rows/along_row.h"
#include "cpu/kernels/rows/row_table.h"
#include "cpu/kernels/vector_math.h"

namespace tenon::cpu::TENON_ISA {

[[gnu::flatten]] inline int64_t FindNotBelow(const float* scores, int64_t count, float floor,
                                             int32_t* positions) {
  int64_t found = 0;
  AlongRow(count, [&]<int kCount>(int64_t first, int64_t lanes) TENON_INLINE {
    Ints passes[kCount];
    Ints any{};
    TENON_UNROLL
    for (int v = 0; v < kCount; ++v) {
      passes[v] = ~(LoadUpTo(scores + first + v * kLanes, lanes) < floor);
      any |= passes[v];
    }
    if (!Any(any)) [[likely]] {
      return;
    }
    for (int v = 0; v < kCount; ++v) {
      const int64_t start = first + v * kLanes;
      for (int64_t at = Any(passes[v]) ? start : start + lanes; at < start + lanes; ++at) {
        positions[found] = static_cast<int32_t>(at);
        found += scores[at] < floor ? 0 : 1;
      }
    }
  });
  return found;
}

/// The largest of `value(at, lanes)` over a row's vectors, in every lane. It passes over NaN.
template <class Value>
[[gnu::always_inline]] inline Floats LargestAlongRow(int64_t length, const Value& value) {
  const auto larger = [](Floats x, Floats best) { return x > best ? x : best; };
  const Floats lowest = Splat(-kInfinity);
  Floats peaks[] = {lowest, lowest, lowest, lowest};
  AlongRow(length, [&]<int kCount>(int64_t first, int64_t lanes) TENON_INLINE {
    AllowStopAt(first);
    TENON_UNROLL
    for (int v = 0; v < kCount; ++v) {
      const Floats x = value(first + v * kLanes, lanes);
      peaks[v] = larger(lanes == kLanes ? x : KeepFirst(x, lanes, lowest), peaks[v]);
    }
  });
  const Floats all = larger(larger(peaks[0], peaks[1]), larger(peaks[2], peaks[3]));
  return Splat(CombineLanes(all, larger)[0]);
}

[[gnu::flatten]] inline void FindRowMaxima(const Rows& shared) {
  const Rows rows = shared;
  for (int64_t row = 0; row < rows.rows; ++row) {
    const float* input = static_cast<const float*>(rows.a.data) + row * rows.a.row_stride;
    static_cast<float*>(rows.output)[row * rows.output_stride] =
        LargestAlongRow(rows.columns, [=](int64_t at, int64_t lanes)
                                          TENON_INLINE { return LoadUpTo(input + at, lanes); })[0];
  }
}

/// The steps, and so the bits, are those of the reference kernel.
inline bool OverlapsAny(const OverlapSearch& search) {
  const float* box = search.box;
  const float area = (box[2] - box[0]) * (box[3] - box[1]);
  for (int64_t first = 0; first < search.count; first += kLanes) {
    const int64_t lanes = Least(kLanes, search.count - first);
    const auto part = [&](int index) {
      return LoadUpTo(search.taken + index * search.stride + first, lanes);
    };
    const auto side = [&](int axis) {
      const Floats high = part(axis + 2) < box[axis + 2] ? part(axis + 2) : Splat(box[axis + 2]);
      const Floats length = high - (box[axis] < part(axis) ? part(axis) : Splat(box[axis]));
      return length < 0.0F ? Floats{} : length;
    };
    const Floats shared = side(0) * side(1);
    const Floats areas = (part(2) - part(0)) * (part(3) - part(1));
    const Floats overlaps = shared > 0.0F ? shared / (area + areas - shared) : Floats{};
    const Ints drops = search.drops_at_limit ? overlaps >= search.limit : overlaps > search.limit;
    const Ints is_rival = reinterpret_cast<Ints>(part(4)) == search.group;
    if (Any(drops & is_rival & (LaneNumbers() < static_cast<int32_t>(lanes)))) {
      return true;
    }
    if (search.overlaps != nullptr) {
      StoreUpTo(search.overlaps + first, overlaps, lanes);
    }
  }
  return false;
}

}  // namespace tenon::cpu::TENON_ISA

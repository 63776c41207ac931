// Where the largest or smallest element lies. NaN beats every number either way.
#pragma once

#include "cpu/kernels/movement/transpose.h"
#include "cpu/kernels/rows/byte_reduction.h"

namespace tenon::cpu::TENON_ISA {

using Maximizer = Reducer<ops::ReduceFunction::Maximum>;
using Minimizer = Reducer<ops::ReduceFunction::Minimum>;

/// Finds the extreme's value first, and then its place.
inline int64_t FindAlongRow(const ExtremeSearch& search, const float* row) {
  const int64_t length = search.length;
  const Floats peak = search.smallest
                          ? Minimizer::AcrossLanes(Minimizer::AlongRun(row, length, length))
                          : Maximizer::AcrossLanes(Maximizer::AlongRun(row, length, length));
  const auto misses = [&](int64_t first) {
    const Floats x = Load(row + first);
    return All((x != peak) & ~IsNan(x));
  };
  const auto is_peak = [&](int64_t index) {
    return row[index] == peak[0] || __builtin_isnan(row[index]);
  };
  int64_t index = search.last_of_ties ? length - 1 : 0;
  if (search.last_of_ties) {
    while (index >= kLanes && misses(index + 1 - kLanes)) {
      index -= kLanes;
    }
  } else {
    while (index + kLanes < length && misses(index)) {
      index += kLanes;
    }
  }
  const int64_t end = search.last_of_ties ? 0 : length - 1;
  while (index != end && !is_peak(index)) {
    index += search.last_of_ties ? -1 : 1;
  }
  return index;
}

/// A vector of independent columns. They are read backward if the last of ties is wanted.
inline void FindAlongColumns(const ExtremeSearch& search, int64_t column) {
  const int64_t count = Least(kLanes, search.lines - column);
  const Floats sign = Splat(search.smallest ? -1 : 1);
  const auto load = [&](int64_t row) {
    return LoadUpTo(search.input + row * search.stride + column, count) * sign;
  };
  int64_t row = search.last_of_ties ? search.length - 1 : 0;
  Floats best = load(row);
  Ints positions = SplatInts(static_cast<int32_t>(row));
  for (int64_t left = search.length - 1; left > 0; --left) {
    row += search.last_of_ties ? -1 : 1;
    const Floats x = load(row);
    const Ints stays = (x <= best) | IsNan(best);
    positions = stays ? positions : SplatInts(static_cast<int32_t>(row));
    best = stays ? best : x;
  }
  for (int64_t lane = 0; lane < count; ++lane) {
    search.positions[column + lane] = positions[lane];
  }
}

/// Short rows, as of a pixel's classes, are searched as columns.
inline void FindExtremeFloats(const ExtremeSearch& search) {
  constexpr int64_t kShortFloatRow = 48;
  constexpr int64_t kRows = 4 * kLanes;
  if (search.stride != 1) {
    for (int64_t column = 0; column < search.lines; column += kLanes) {
      FindAlongColumns(search, column);
    }
  } else if (search.length > kShortFloatRow || search.lines < kLanes) {
    for (int64_t row = 0; row < search.lines; ++row) {
      search.positions[row] = FindAlongRow(search, search.input + row * search.length);
    }
  } else {
    float columns[kShortFloatRow * kRows];
    for (int64_t first = 0; first < search.lines; first += kRows) {
      const int64_t rows = Least(kRows, search.lines - first);
      const RowOperand input{search.input + first * search.length, search.length, false};
      TransposeWords({rows, search.length, input, {}, columns, kRows});
      FindExtremeFloats({columns, search.length, kRows, rows, search.smallest, search.last_of_ties,
                         search.positions + first});
    }
  }
}

/// A byte and its position fit in a positive int16 up to this length.
inline constexpr int kShortRow = 128;

/// For a short row, as of a pixel's classes, with no branch that its bytes could mislead. A key is
/// a byte and then its position, xored with `reversal`. The largest is in half of one of the lanes.
/// It may read `readable` bytes.
[[gnu::always_inline]] inline Ints LargestKeys(const uint8_t* bytes, int64_t count,
                                               int64_t readable, uint8_t order, int16_t reversal) {
  const Shorts lanes = ShortLaneNumbers();
  const auto keys_from = [&](int64_t index, Bytes part) {
    return Widen(part ^ order) * kShortRow + ((lanes + static_cast<int16_t>(index)) ^ reversal);
  };
  if (count <= kByteLanes) {
    return reinterpret_cast<Ints>(keys_from(0, LoadUpTo(bytes, readable)) &
                                  (lanes < static_cast<int16_t>(count)));
  }
  // The last vector overlaps the one before.
  const int64_t last = count - kByteLanes;
  auto best = reinterpret_cast<Ints>(keys_from(last, Load<Bytes>(bytes + last)));
  for (int64_t index = 0; index < last; index += kByteLanes) {
    best = LargerShorts(best, reinterpret_cast<Ints>(keys_from(index, Load<Bytes>(bytes + index))));
  }
  return best;
}

inline int16_t ReversalFor(bool last) {
  return last ? 0 : kShortRow - 1;
}

inline Ints PositionsIn(Ints keys, bool last) {
  return (LargerHalves(keys) & (kShortRow - 1)) ^ ReversalFor(last);
}

inline int64_t FindLargestOfFew(const uint8_t* bytes, int64_t count, uint8_t order, bool last) {
  const Ints keys = LargestKeys(bytes, count, count, order, ReversalFor(last));
  return PositionsIn(CombineLanes(keys, LargerShorts), last)[0];
}

inline int64_t FindLargestByte(const uint8_t* bytes, int64_t count, uint8_t order, bool last) {
  if (count <= kShortRow) {
    return FindLargestOfFew(bytes, count, order, last);
  }
  Bytes best = Load<Bytes>(bytes + count - kByteLanes) ^ order;
  for (int64_t index = 0; index < count - kByteLanes; index += kByteLanes) {
    best = MaxBytes(best, Load<Bytes>(bytes + index) ^ order);
  }
  const int wanted =
      best[FindLargestOfFew(reinterpret_cast<const uint8_t*>(&best), kByteLanes, 0, false)];
  const void* found = last ? ::memrchr(static_cast<const void*>(bytes), wanted ^ order, count)
                           : __builtin_memchr(bytes, wanted ^ order, count);
  return static_cast<const uint8_t*>(found) - bytes;
}

[[gnu::flatten]] inline void FindLargestBytes(const uint8_t* bytes, int64_t rows, int64_t count,
                                              uint8_t order, bool last, int64_t* positions) {
  const auto keys = [=](int64_t start, int64_t length, int64_t readable) TENON_INLINE {
    return LargestKeys(bytes + start, length, readable, order, ReversalFor(last));
  };
  int64_t row = 0;
  for (; count <= kShortRow && row + kLanes <= rows; row += kLanes) {
    const Ints found =
        PositionsIn(CombineRuns<kByteLanes>({rows, count, count}, row, keys, LargerShorts), last);
    using Longs = int64_t __attribute__((vector_size(2 * sizeof(Ints))));
    const auto wide = __builtin_convertvector(found, Longs);
    std::memcpy(positions + row, &wide, sizeof(wide));
  }
  for (; row < rows; ++row) {
    positions[row] = FindLargestByte(bytes + row * count, count, order, last);
  }
}

}  // namespace tenon::cpu::TENON_ISA

// Where the largest or smallest element lies. NaN beats every number either way.
#pragma once

#include "cpu/kernels/rows/reduction.h"

namespace tenon::cpu::TENON_ISA {

using Maximizer = Reducer<ops::ReduceFunction::Maximum>;
using Minimizer = Reducer<ops::ReduceFunction::Minimum>;

/// Finds the extreme's value first, and then its place.
inline int64_t FindAlongRow(const ExtremeSearch& search) {
  const float* row = search.input;
  const int64_t length = search.length;
  const Floats peak = search.smallest ? Minimizer::AcrossLanes(Minimizer::AlongRun(row, length))
                                      : Maximizer::AcrossLanes(Maximizer::AlongRun(row, length));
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
  const int64_t count = Least(kLanes, search.columns - column);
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

inline void FindExtremeFloats(const ExtremeSearch& search) {
  if (search.stride == 1) {
    *search.positions = FindAlongRow(search);
    return;
  }
  for (int64_t column = 0; column < search.columns; column += kLanes) {
    FindAlongColumns(search, column);
  }
}

/// A byte and its position fit in a positive int16 up to this length.
inline constexpr int kShortRow = 128;

inline Ints LargerInts(Ints a, Ints b) {
  return a > b ? a : b;
}

/// For a short row, as of a pixel's classes, with no branch that its bytes could mislead. A key is
/// a byte and then its position, xored with `reversal`. The largest is in one of the lanes.
[[gnu::always_inline]] inline Ints LargestKeys(const uint8_t* bytes, int64_t count, uint8_t order,
                                               int16_t reversal) {
  const auto lanes = reinterpret_cast<Shorts>(LaneNumbers() * 0x00020002 + 0x00010000);
  const auto keys_from = [&](int64_t index, Bytes part) {
    return Widen(part ^ order) * kShortRow + ((lanes + static_cast<int16_t>(index)) ^ reversal);
  };
  // The last vector overlaps the one before.
  const int64_t last = count - kByteLanes;
  Shorts best = last < 0
                    ? keys_from(0, LoadUpTo(bytes, count)) & (lanes < static_cast<int16_t>(count))
                    : keys_from(last, Load<Bytes>(bytes + last));
  for (int64_t index = 0; index < last; index += kByteLanes) {
    const Shorts keys = keys_from(index, Load<Bytes>(bytes + index));
    best = keys > best ? keys : best;
  }
  const auto pairs = reinterpret_cast<Ints>(best);
  return LargerInts(pairs >> 16, pairs & 0xFFFF);
}

inline int64_t FindLargestOfFew(const uint8_t* bytes, int64_t count, uint8_t order, bool last) {
  const auto reversal = static_cast<int16_t>(last ? 0 : kShortRow - 1);
  return CombineLanes(LargestKeys(bytes, count, order, reversal), LargerInts)[0] % kShortRow ^
         reversal;
}

/// The same for `kLanes` rows. Each round compares neighbouring lanes, and makes one vector of two.
[[gnu::always_inline]] inline Ints FindLargestOfFewInEach(const uint8_t* bytes, int64_t count,
                                                          uint8_t order, bool last) {
  const auto reversal = static_cast<int16_t>(last ? 0 : kShortRow - 1);
  Ints keys[2 * kLanes - 1];
  for (int row = 0; row < kLanes; ++row) {
    keys[row] = LargestKeys(bytes + row * count, count, order, reversal);
  }
  const Ints even = 2 * LaneNumbers();
  TENON_UNROLL
  for (int at = 0; at < kLanes - 1; ++at) {
    keys[kLanes + at] = LargerInts(Shuffled(keys[2 * at], keys[2 * at + 1], even),
                                   Shuffled(keys[2 * at], keys[2 * at + 1], even + 1));
  }
  return (keys[2 * kLanes - 2] & (kShortRow - 1)) ^ reversal;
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
  int64_t row = 0;
  for (; count <= kShortRow && row + kLanes <= rows; row += kLanes) {
    // A row of one vector has no loop, and what it takes besides its bytes is made once.
    const Ints found =
        count < kByteLanes
            ? FindLargestOfFewInEach(bytes + row * count, count & (kByteLanes - 1), order, last)
            : FindLargestOfFewInEach(bytes + row * count, count, order, last);
    using Longs = int64_t __attribute__((vector_size(2 * sizeof(Ints))));
    const auto wide = __builtin_convertvector(found, Longs);
    std::memcpy(positions + row, &wide, sizeof(wide));
  }
  for (; row < rows; ++row) {
    positions[row] = FindLargestByte(bytes + row * count, count, order, last);
  }
}

}  // namespace tenon::cpu::TENON_ISA

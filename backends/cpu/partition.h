// Cuts work of two axes into tasks: small enough for a cache, and even among the threads.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/arithmetic.h"

namespace tenon::cpu {

/// The busiest thread should have no more than this many times the mean share.
inline constexpr double kMostUneven = 1.15;

/// One axis of the work.
struct WorkAxis {
  int64_t size;
  /// Parts start at multiples of this.
  int64_t unit = 1;
  /// No part is longer, unless one unit is.
  int64_t longest = size;
  /// What a part costs beyond its own length: fetching the other axis's operand, or repeating
  /// elements that it shares with its neighbour.
  double overhead = 0;
  /// Whether short parts may start anywhere, so that they can be even.
  bool may_split_units = false;
};

/// An axis in parts that differ by a unit at most.
struct Cut {
  int64_t Begin(int64_t part) const { return std::min(size, units * part / parts * unit); }
  int64_t End(int64_t part) const { return Begin(part + 1); }
  int64_t Longest() const { return std::min(size, DivideRoundingUp(units, parts) * unit); }

  int64_t size;
  int64_t unit;
  int64_t units;
  int64_t parts;
};

/// `count` pieces of work alike, such as groups or images, each cut on both axes.
struct Partition {
  struct Task {
    int64_t item;
    int64_t first_row;
    int64_t end_row;
    int64_t first_column;
    int64_t end_column;
  };

  int64_t Tasks() const { return count * rows.parts * columns.parts; }

  /// Neighbouring tasks have the same rows, so a thread keeps its rows from layer to layer.
  Task At(int64_t index) const {
    // The divisions below would be a tenth of a small layer's time.
    if (rows.parts == 1 && columns.parts == 1) {
      return {index, 0, rows.size, 0, columns.size};
    }
    const int64_t column = index % columns.parts;
    const int64_t row = index / columns.parts % rows.parts;
    return {index / columns.parts / rows.parts, rows.Begin(row), rows.End(row),
            columns.Begin(column), columns.End(column)};
  }

  int64_t count;
  Cut rows;
  Cut columns;
};

/// The cuts with which the last of `shares` threads, from `SharesFor`, would finish soonest.
Partition PartitionWork(int64_t count, const WorkAxis& rows, const WorkAxis& columns,
                        int64_t shares);

}  // namespace tenon::cpu

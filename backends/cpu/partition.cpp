#include "cpu/partition.h"

#include <limits>
#include <numeric>

namespace tenon::cpu {
namespace {

/// With as many parts, or as near to that as the axis allows.
Cut CutInto(const WorkAxis& axis, int64_t parts) {
  constexpr int64_t kUnitsForEvenParts = 12;
  const bool splits =
      axis.may_split_units && parts > 1 && axis.size < kUnitsForEvenParts * axis.unit * parts;
  const int64_t unit = splits ? 1 : axis.unit;
  const int64_t units = DivideRoundingUp(axis.size, unit);
  return {axis.size, unit, units, std::max<int64_t>(1, std::min(parts, units))};
}

int64_t LeastParts(const WorkAxis& axis) {
  if (axis.size <= axis.longest) {
    return 1;
  }
  return DivideRoundingUp(DivideRoundingUp(axis.size, axis.unit),
                          std::max<int64_t>(axis.longest / axis.unit, 1));
}

}  // namespace

Partition PartitionWork(int64_t count, const WorkAxis& rows, const WorkAxis& columns,
                        int64_t shares) {
  const int64_t least_rows = LeastParts(rows);
  const int64_t least_columns = LeastParts(columns);
  Partition best{count, CutInto(rows, least_rows), CutInto(columns, least_columns)};
  if (shares == 1) {
    return best;
  }
  const double even_share = static_cast<double>(count) * static_cast<double>(rows.size) *
                            static_cast<double>(columns.size) / static_cast<double>(shares);
  double least = std::numeric_limits<double>::infinity();
  const auto consider = [&](int64_t row_parts, const Cut& across) {
    const Partition tried{count, CutInto(rows, row_parts), across};
    // A thread with several tasks has long ones and short ones, and others help it.
    const auto turns = static_cast<double>(DivideRoundingUp(tried.Tasks(), shares));
    const auto length = [turns](const Cut& cut) {
      const double mean = static_cast<double>(cut.size) / static_cast<double>(cut.parts);
      return mean + (static_cast<double>(cut.Longest()) - mean) / turns;
    };
    const double height = length(tried.rows);
    const double width = length(across);
    const bool is_even = turns * height * width <= kMostUneven * even_share;
    // The overheads are guesses, and the waiting is certain.
    const double time =
        turns * (height + rows.overhead) * (width + columns.overhead) * (is_even ? 1 : 1.25);
    // Of cuts that are nearly as good, the first divides rows, as most layers do.
    if (time < 0.99 * least) {
      best = tried;
      least = time;
    }
  };
  for (int64_t parts = least_columns; parts < least_columns + shares; ++parts) {
    const Cut across = CutInto(columns, parts);
    if (across.parts < parts) {
      break;
    }
    // The fewest parts of rows, those that just fill the last turn, and those that fill all evenly.
    const int64_t others = count * parts;
    consider(least_rows, across);
    consider(RoundUp(others * least_rows, shares) / others, across);
    consider(RoundUp(least_rows, shares / std::gcd(others, shares)), across);
  }
  return best;
}

}  // namespace tenon::cpu

// Which layers can work on their data with its axes in another order, and what changes in them.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "passes/permutation.h"

namespace tenon {

/// A layer as it must be to read its data before a transpose, and not after it.
struct Reordering {
  Operator op;
  /// The transpose that then gives the original outputs.
  Permutation output;
  /// The input that must become `axes`, or -1 if there is none.
  int axes_slot = -1;
  std::vector<int64_t> axes{};
  /// The layer worked along the last axis alone, as kernels prefer, and no longer would.
  bool leaves_last_axis = false;
};

/// The inputs that have the layout: those that are not axes, amounts and the like.
std::span<const Value* const> DataInputs(const Layer& layer);

/// The highest rank among the data inputs. Lower ones broadcast.
int DataRank(const Layer& layer);

/// `permutation` has `DataRank` axes. Returns nothing unless the results are sure to stay the same.
std::optional<Reordering> Reorder(const Layer& layer, const Permutation& permutation);

}  // namespace tenon

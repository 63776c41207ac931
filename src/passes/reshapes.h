#pragma once

#include <algorithm>

#include "tenon/shape.h"

namespace tenon {

/// Whether the number of elements decides every dimension: one at most is unknown, and then no
/// other is zero. Such a shape is also a valid operand of `Reshape`, with -1 for the unknown.
inline bool IsFixedByElementCount(const Shape& shape) {
  const auto unknown = std::ranges::count(shape, Shape::kUnknown);
  return shape.HasRank() && (unknown == 0 || (unknown == 1 && std::ranges::count(shape, 0) == 0));
}

}  // namespace tenon

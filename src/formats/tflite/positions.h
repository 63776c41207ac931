// Arithmetic on sizes and positions that may be known only in a run. All of it is in int64.
#pragma once

#include "lowering/lowering.h"

namespace tenon::tflite {

/// For each axis of `x`, the elements between one index and the next, as a vector of one element.
Terms StridesOf(const Term& x);

/// A vector laid along `axis`, so that it broadcasts against a tensor of `rank`.
Term Along(const Term& vector, int axis, int rank);
/// `x` repeated to fill `shape`, which it must not enlarge.
Term Broadcast(const Term& x, const Term& shape);

/// A tensor seen as [outer, length, inner] around an axis that a run computes.
struct AxisView {
  Term data;
  /// Counted from the start, as a vector of one element.
  Term axis;
};
AxisView ViewAround(const Term& x, const Term& axis);

}  // namespace tenon::tflite

// Operators that choose some of their input. Each pads its results to a size that follows from the
// inputs' shapes, and tells how much of them counts.
#pragma once

#include "tenon/operator.h"

namespace tenon::ops {

/// For each image and class, takes boxes in order of score, the earlier of equal ones first, and
/// drops those that overlap one already taken. Overlap is the intersection over the union.
///
/// Inputs: float32 boxes [B, N, 4], each two opposite corners; float32 scores [B, C, N]; the most
/// boxes to take for a class, as one integer; and, optionally and one float32 each, the largest
/// overlap allowed (by default 0), the score that a box must exceed, and a sigma. With a positive
/// sigma, each box taken also multiplies the others' scores by exp(-overlap^2 / (2 sigma)).
///
/// Outputs, both [B, C, min(most, N)]: the boxes' int64 indices, then -1; and their scores, then 0.
/// A box whose score is NaN is never taken.
struct NonMaxSuppression {
  /// A box is its centre and then its size.
  bool centered_boxes = false;
  /// An overlap equal to the limit drops a box too.
  bool drop_at_limit = false;

  TENON_FIELDS(centered_boxes, drop_at_limit)
  TENON_API static const OperatorDefinition& Definition();
};

/// Finds the distinct slices along `axis`, which has N of them. All NaNs count as one value, the
/// largest.
///
/// Outputs, all int64: where each distinct slice first occurs [N]; for each slice, which of the
/// distinct ones it is [N]; how often each occurs [N]; and their number [1]. The first and the
/// third are padded with zeros.
struct Unique {
  int axis = 0;
  /// In ascending order, and not in that of first occurrence.
  bool sorted = false;

  TENON_FIELDS(axis, sorted)
  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops

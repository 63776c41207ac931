// Operators that count, accumulate, sort and search along a sequence.
#pragma once

#include "tenon/operator.h"

namespace tenon::ops {

/// Inputs: a start, a limit and a step, one element each and of one type. The result is the vector
/// start, start + step, ... that stops before the limit.
struct Range {
  TENON_API static const OperatorDefinition& Definition();
};

/// Inputs: data, and the axis as one integer.
struct CumulativeSum {
  /// Leave each element out of its own sum.
  bool exclusive = false;
  bool reverse = false;

  TENON_FIELDS(exclusive, reverse)
  TENON_API static const OperatorDefinition& Definition();
};

/// Inputs: data, and k as one integer. Outputs: the k largest or smallest elements along `axis`, in
/// order, and their int64 indices. Of equal elements the earlier comes first. NaN is the largest.
struct TopK {
  int axis = -1;
  bool smallest = false;

  TENON_FIELDS(axis, smallest)
  TENON_API static const OperatorDefinition& Definition();
};

/// The positions of the elements that are not zero, as int64 [count, rank] in row-major order.
///
/// Inputs: data, and that count as one integer. With the count as an input, the shape follows from
/// the inputs as every other operator's does.
struct NonZero {
  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops

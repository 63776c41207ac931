// Operators that read or write at positions that are given as data. Negative indices count from the
// end, and one out of range is an error.
#pragma once

#include "tenon/operator.h"

namespace tenon::ops {

/// Inputs: data, and indices of the same rank. The result has the indices' shape: each element is
/// the data's at its own position, but at its index along `axis`.
struct GatherElements {
  int axis = 0;

  TENON_FIELDS(axis)
  TENON_API static const OperatorDefinition& Definition();
};

/// Inputs: data, and indices whose last axis lists a position on the data's first axes. The first
/// `batch_axes` axes of the two are paired, and come before those.
struct GatherNd {
  int batch_axes = 0;

  TENON_FIELDS(batch_axes)
  TENON_API static const OperatorDefinition& Definition();
};

/// What an update does to the element that it meets. Updates apply in row-major order.
enum class ScatterFunction { Replace, Add, Multiply, Minimum, Maximum };

/// The reverse of `GatherElements`. Inputs: data, indices, and updates of the indices' shape.
struct ScatterElements {
  int axis = 0;
  ScatterFunction function = ScatterFunction::Replace;

  TENON_FIELDS(axis, function)
  TENON_API static const OperatorDefinition& Definition();
};

/// The reverse of `GatherNd`. Inputs: data, indices, and updates.
struct ScatterNd {
  ScatterFunction function = ScatterFunction::Replace;

  TENON_FIELDS(function)
  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops

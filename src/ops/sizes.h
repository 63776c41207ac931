#pragma once

#include "graph/dimension.h"
#include "tenon/operator.h"

namespace tenon::ops {

/// A few integers or booleans that follow from the inputs' shapes. It never reads their values.
/// Only passes make one.
struct Sizes {
  TensorInfo result;
  /// Each symbol is an axis of the input in slot `tensor`.
  Dimensions elements;

  static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops

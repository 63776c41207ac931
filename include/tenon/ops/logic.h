// Operators that make or use booleans. `Binary`'s bitwise functions combine them.
#pragma once

#include "tenon/operator.h"

namespace tenon::ops {

enum class Relation { Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual };

/// Compares two tensors of one type, broadcast by NumPy's rules. Only `NotEqual` holds for NaN.
struct Compare {
  Relation relation = Relation::Equal;

  TENON_FIELDS(relation)
  TENON_API static const OperatorDefinition& Definition();
};

/// Inputs: a condition, the values where it holds, and those where it does not, in the same
/// encoding. All three broadcast.
struct Select {
  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops

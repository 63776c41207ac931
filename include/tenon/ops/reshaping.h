// Operators that read or change a shape and leave the values as they are.
#pragma once

#include <limits>

#include "tenon/operator.h"

namespace tenon::ops {

/// Inputs: data, and the new shape, in which one dimension may be -1 for "the rest".
struct Reshape {
  /// A 0 in the new shape stands for the data's dimension on the same axis.
  bool zero_copies_dimension = false;

  TENON_FIELDS(zero_copies_dimension)
  TENON_API static const OperatorDefinition& Definition();
};

/// Makes a matrix whose rows cover the axes before `axis`, which may equal the rank.
struct Flatten {
  int axis = 1;

  TENON_FIELDS(axis)
  TENON_API static const OperatorDefinition& Definition();
};

/// Inputs: data, and optionally the axes of size 1 to remove. By default all of them go.
struct Squeeze {
  TENON_API static const OperatorDefinition& Definition();
};

/// Inputs: data, and the axes of the result that are new and of size 1.
struct Unsqueeze {
  TENON_API static const OperatorDefinition& Definition();
};

/// The input's dimensions on axes [begin, end), clamped to its rank. Never reads its values.
struct Shape {
  int begin = 0;
  int end = std::numeric_limits<int>::max();
  DataType type = DataType::Int64;

  TENON_FIELDS(begin, end, type)
  TENON_API static const OperatorDefinition& Definition();
};

/// The input's rank, as a scalar. Never reads its values.
struct Rank {
  DataType type = DataType::Int32;

  TENON_FIELDS(type)
  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops

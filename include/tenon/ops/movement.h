// Operators that move elements without computing on them.
#pragma once

#include <vector>

#include "tenon/operator.h"

namespace tenon::ops {

/// Axis k of the result is axis `permutation[k]` of the input. An empty list reverses the axes.
struct Transpose {
  std::vector<int> permutation{};

  TENON_FIELDS(permutation)
  TENON_API static const OperatorDefinition& Definition();
};

/// Joins any number of tensors of one encoding. A part with a size of 0 on the axis may have any
/// sizes on the others.
struct Concat {
  int axis = 0;

  TENON_FIELDS(axis)
  TENON_API static const OperatorDefinition& Definition();
};

/// Inputs: data, and optionally the `count` sizes of the parts, of which one may be -1 for "the
/// rest". By default each part has ceil(size / count) elements, or what is left.
struct Split {
  int axis = 0;
  int count = 1;

  TENON_FIELDS(axis, count)
  TENON_API static const OperatorDefinition& Definition();
};

/// Inputs: data, starts, ends, optional axes (by default the first ones), optional steps. Negative
/// starts and ends count from the end and are then clamped; steps may be negative.
struct Slice {
  TENON_API static const OperatorDefinition& Definition();
};

enum class PadMode {
  Constant,
  Reflect,    ///< Mirrors about the outermost element: c b | a b c
  Symmetric,  ///< Mirrors about the edge: b a | a b c
  Edge,
  Wrap,
};

/// Inputs: data; the amounts before each axis and then the amounts after, negative ones cropping;
/// optionally the constant, one element in the data's encoding, by default the real number zero;
/// optionally the axes, by default all.
struct Pad {
  PadMode mode = PadMode::Constant;

  TENON_FIELDS(mode)
  TENON_API static const OperatorDefinition& Definition();
};

/// Inputs: data, and indices along `axis`, negative ones counting from the end. The first
/// `batch_axes` axes of the two are paired. An index out of range is an error.
struct Gather {
  int axis = 0;
  int batch_axes = 0;

  TENON_FIELDS(axis, batch_axes)
  TENON_API static const OperatorDefinition& Definition();
};

/// Inputs: data, and a shape. The result has the shape that the two broadcast to.
struct Expand {
  TENON_API static const OperatorDefinition& Definition();
};

/// Inputs: data, and how many times to repeat it along each axis.
struct Tile {
  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops

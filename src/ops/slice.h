#pragma once

#include "tenon/operator.h"

namespace tenon {

/// On every axis, position k of the result is position `start + k * step` of the data.
struct SliceRange {
  Strides starts{};
  Strides steps{};
  Shape shape;
};

/// For a `Slice` layer. It reads the data's shape and the other inputs' values.
SliceRange ResolveSlice(const Operands& inputs);

}  // namespace tenon

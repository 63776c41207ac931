// Broadcasting by NumPy's rules: shapes line up at their last axes, and a size of 1 stretches.
#pragma once

#include "tenon/shape.h"

namespace tenon {

/// All that can be proved of the result. Throws if the shapes cannot broadcast.
Shape BroadcastShapes(const Shape& a, const Shape& b);

/// For each axis of `target`, the stride in a dense tensor of `shape`: zero where it stretches.
Strides BroadcastStrides(const Shape& shape, const Shape& target);

}  // namespace tenon

// Operators that run other networks. The runtime steers them itself, and places the layers of their
// bodies on back ends as it does any others. A body cannot have state or signatures.
#pragma once

#include "tenon/network.h"

namespace tenon::ops {

/// Runs one of two networks, whose outputs must agree in number and encoding, though not in shape.
///
/// Inputs: the condition as one bool, the inputs of `then_branch`, and those of `else_branch`.
struct If {
  Network then_branch{};
  Network else_branch{};

  TENON_FIELDS(then_branch, else_branch)
  TENON_API static const OperatorDefinition& Definition();
};

/// Runs `body` while a condition holds, up to a limit.
///
/// Inputs: the limit as one int64; the first condition as one bool; the first values of the
/// `carried` tensors; and any tensors that stay the same. The body takes the number of the
/// iteration as an int64 scalar, the carried tensors and the unchanging ones. It gives the next
/// condition, the next carried tensors, whose shapes may change, and any others. Outputs: the last
/// carried tensors, and each of those others stacked along a new first axis.
struct Loop {
  Network body{};
  int carried = 0;

  TENON_FIELDS(body, carried)
  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops

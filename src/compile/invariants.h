// An attention decoder multiplies the encoder's result by the same weights in every iteration. Such
// loop-invariant products are hoisted, and computed once.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace tenon {

/// Takes the invariant float32 products out of a loop's `body`, with the invariant layers after
/// them.
///
/// The result takes what the body took, and gives what the body still needs of those layers. The
/// body gets one more input for each, in the same order. Nothing if there is no such product.
std::optional<Graph> TakeInvariantProducts(Graph& body, int carried);

}  // namespace tenon

// A loop that multiplies each slice of a tensor by the same weights, as an exported RNN cell does
// its input, would read those weights once in every iteration. Such products are taken out of the
// body, and computed for a block of iterations at a time.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/graph.h"

namespace tenon {

inline constexpr size_t kMostLookAheads = 8;

/// Returns a graph for each slice whose products it took out of a loop's `body`.
///
/// Each takes what the body took in some iteration. It gives the number of iterations that it has
/// covered from that one on, as an int64 of at least 1, and then its products for those, stacked
/// along a first axis. It fails only if that iteration would have. The body gets one more input for
/// each product, in the same order. `limit` is the most iterations that the loop can make.
std::vector<Graph> TakeProductsAhead(Graph& body, int carried, int64_t limit);

}  // namespace tenon

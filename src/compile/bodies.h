#pragma once

#include <span>

#include "graph/graph.h"

namespace tenon {

/// A copy of a branch's or a loop's body that reads, in place of an input, the argument for it if
/// that is a constant. Its weights are then folded and packed once. Arguments may be null.
Graph WithConstantArguments(const Graph& body, std::span<const Value* const> arguments);

}  // namespace tenon

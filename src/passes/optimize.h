#pragma once

#include "graph/graph.h"

namespace tenon {

/// Applies every rewrite. The graph keeps its inputs and outputs, and is left tidy and folded.
void Optimize(Graph& graph);

}  // namespace tenon

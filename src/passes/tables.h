#pragma once

#include "graph/graph.h"
#include "passes/widening.h"

namespace tenon {

/// Makes one `ops::Lookup` of the chosen elementwise layers that lead from one 8-bit tensor to
/// another, as those of a quantized SiLU do. The graph must be tidy, and is left so.
void TabulateFunctions(Graph& graph, const LayerFilter& is_chosen);

}  // namespace tenon

#pragma once

#include <functional>

#include "graph/graph.h"

namespace tenon {

using LayerFilter = std::function<bool(const Layer& layer)>;

/// Makes the chosen layers compute in float32 where they have float16 or bfloat16, and pass float32
/// to one another. Ports and states keep their types. The graph must be tidy, and is left so.
void WidenHalves(Graph& graph, const LayerFilter& is_chosen);

}  // namespace tenon

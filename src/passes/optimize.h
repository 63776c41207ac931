#pragma once

#include "graph/graph.h"
#include "passes/widening.h"

namespace tenon {

struct RewriteOptions {
  /// Without it, layers are only widened and constants folded.
  bool optimize = true;
  /// The layers that compute 16-bit floats in float32. Null for none.
  LayerFilter widens{};
  /// Is told of constants before the rewrites read them.
  std::function<void(const Graph&)> prepare = [](const Graph& /*graph*/) {};
};

/// Applies the rewrites. The graph keeps its inputs and outputs, and is left tidy and folded.
void Optimize(Graph& graph, const RewriteOptions& options = {});

}  // namespace tenon

#pragma once

#include "graph/constant_views.h"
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
  /// Whether weights may be joined and cut. The new ones would be packed beside the old if another
  /// graph shared those, and joined layers could not be pinned apart.
  bool regroups_weights = true;
  /// An engine's test remembers its answers, as a warm start reads no weights.
  FiniteTest is_finite = IsFinite;
};

/// Applies the rewrites. The graph keeps its inputs and outputs, and is left tidy and folded.
void Optimize(Graph& graph, const RewriteOptions& options = {});

}  // namespace tenon

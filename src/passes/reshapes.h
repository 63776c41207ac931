#pragma once

#include "graph/graph.h"

namespace tenon {

/// Whether the layer is a reshape of any kind, which keeps its data's encoding.
bool OnlyChangesShape(const Layer& layer);

/// Whether a layer that `is_reshape` may fail in a run, so that one without it would go on in
/// silence with a tensor of the wrong size.
bool MayRefuseShape(const SymbolTable& symbols, const Layer& layer);

/// Whether a `Reshape` to the dimensions of such a layer's result would fail wherever the layer
/// does for its number of elements. They are then known without the layer, too.
bool StatesItsSizes(const SymbolTable& symbols, const Layer& layer);

/// `data` in a new shape, or null if a run could not work out the sizes. Their symbols must be of
/// tensors that do not depend on the result.
const Value* ReshapeTo(Graph& graph, const Value* data, const Dimensions& sizes);

}  // namespace tenon

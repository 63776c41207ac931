#pragma once

#include "graph/symbols.h"

namespace tenon {

/// Whether a layer that `is_reshape` may fail in a run, so that one without it would go on in
/// silence with a tensor of the wrong size.
bool MayRefuseShape(const SymbolTable& symbols, const Layer& layer);

}  // namespace tenon

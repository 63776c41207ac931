#pragma once

#include <deque>
#include <vector>

#include "compile/backend_set.h"
#include "compile/stage.h"
#include "passes/widening.h"

namespace tenon {

/// The layers that compute 16-bit floats in float32: all but those that a back end other than `cpu`
/// takes as they are. `reference` has no say, so it rounds where the back end that it stands in for
/// would. The filter refers to the arguments.
LayerFilter Float32Layers(const BackendSet& backends, const CompileOptions& options);

/// Gives each layer to the back end that it is pinned to, or the first listed one that supports it.
/// If any layer finds none, the error lists them all.
void PlaceLayers(std::deque<Stage>& stages, const BackendSet& backends,
                 const CompileOptions& options);

}  // namespace tenon

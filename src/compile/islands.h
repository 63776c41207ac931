// An island is a connected set of layers on one back end. Tensors are copied to and from a
// device's, and the host waits for it, which a few cheap layers cannot pay for.
#pragma once

#include "compile/backend_set.h"
#include "compile/stage.h"

namespace tenon {

/// Moves each island that is too small for its back end to the next listed one that supports all
/// its layers, other than `reference`. One that holds a pinned layer, borders on no other back end,
/// or has a hundredth of the graph's multiply-adds stays.
void MoveSmallIslands(Stage& stage, const BackendSet& backends);

}  // namespace tenon

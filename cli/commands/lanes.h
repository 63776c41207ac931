// Draws a graph down the side of a table that has a row for each node, as a version-control log
// does. However many nodes there are, no label shrinks and none overlaps another.
#pragma once

#include <string>
#include <vector>

#include "commands/workload_graph.h"

namespace tenon::cli {

/// An `<svg>` for each node, all of one size. A tensor keeps a lane from its writer's row to its
/// last reader's.
std::vector<std::string> DrawLanes(const std::vector<GraphNode>& nodes, const Placement& placement);

}  // namespace tenon::cli

#pragma once

#include <vector>

#include "graph/graph.h"
#include "tenon/ops/control.h"

namespace tenon {

/// The graphs that a branch or a loop runs, and none for another operator.
std::vector<const Graph*> BodiesOf(const Operator& op);

inline bool IsControl(const Layer& layer) {
  return layer.Op().Is<ops::If>() || layer.Op().Is<ops::Loop>();
}

}  // namespace tenon

// A plan needs every shape, so a shape that depends on computed data ends a stage: the next one is
// specialised once that data is there. Most networks are a single stage.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace tenon {

/// A part of a network whose shapes follow from its inputs. Tensors pass between the application
/// and the stages on wires, numbered from the network's inputs, then its outputs, then the rest.
struct Stage {
  Graph graph;
  std::vector<int> input_wires;
  std::vector<int> output_wires;
  /// By layer id: shape arithmetic, which is evaluated when a plan is made and never runs.
  std::vector<bool> is_shape_arithmetic;
  /// By value id: a plan needs the values, and not only the shape.
  std::vector<bool> is_needed_by_plan;
  /// The inputs that are needed so. Their values are part of a plan's key.
  std::vector<int> keyed_inputs;
};

struct StagedGraph {
  std::vector<Stage> stages;
  int wire_count = 0;
};

/// `graph` must be tidy and folded.
StagedGraph SplitIntoStages(const Graph& graph);

inline bool IsBoundary(const Layer& layer) {
  return layer.Op().Is<ops::Input>() || layer.Op().Is<ops::Output>();
}

}  // namespace tenon

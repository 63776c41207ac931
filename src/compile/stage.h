// A plan needs every shape, so a shape that depends on computed data ends a stage: the next one is
// specialised once that data is there. A branch or a loop ends one too. Most networks are a single
// stage.
#pragma once

#include <unordered_map>
#include <vector>

#include "graph/graph.h"

namespace tenon {

/// A part of a network whose shapes follow from its inputs. Tensors pass between the application
/// and the stages on numbered variables.
struct Stage {
  Graph graph;
  std::vector<int> input_variables;
  std::vector<int> output_variables;
  /// By layer id: shape arithmetic, which is evaluated when a plan is made and never runs.
  std::vector<bool> is_shape_arithmetic;
  /// By value id: a plan needs the values, and not only the shape.
  std::vector<bool> is_needed_by_plan;
  /// The inputs that are needed so. Their values are part of a plan's key.
  std::vector<int> keyed_inputs;
  /// By input: nothing else reads its variable, from this stage to the end of the body or the run.
  std::vector<bool> is_last_reader;
  bool is_in_loop = false;
  bool is_in_branch = false;
  /// By id, the boundary layers that the runtime serves, and not the application. An input has the
  /// layer that computes it or, in a body, that passes it in.
  std::unordered_map<int, Guid> inner_boundaries;
};

/// When a layer can run, and why.
struct Timing {
  /// The earliest stage. A branch or a loop runs after its stage, and before the next.
  int stage = 0;
  /// False if its outputs follow from constants and shapes.
  bool depends_on_data = false;
};

/// By layer id. `graph` must be tidy and folded.
std::vector<Timing> AssignStages(const Graph& graph);

/// Finds what the stage's plans compute and need: follows each shape operand, and each of
/// `conditions`, back to constants, shapes and the stage's inputs.
void MarkShapeArithmetic(Stage& stage, std::span<const Value* const> conditions);

inline bool IsBoundary(const Layer& layer) {
  return layer.Op().Is<ops::Input>() || layer.Op().Is<ops::Output>();
}

}  // namespace tenon

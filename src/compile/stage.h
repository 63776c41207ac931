// A plan needs every shape, so a shape that depends on computed data ends a stage: the next one is
// specialised once that data is there. A branch or a loop ends one too. Most networks are a single
// stage.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "compile/edges.h"
#include "graph/graph.h"
#include "tenon/backend/backend.h"

namespace tenon {

class Shapes;

inline constexpr int kNone = -1;

/// A value in one factory's memory. A value that crosses between back ends has several.
struct StageTensor {
  enum class Kind {
    Input,     ///< The stage's input number `source`.
    Constant,  ///< The engine's.
    Planned,   ///< The result of shape arithmetic.
    Written,   ///< By a task.
    Imported,  ///< The memory of tensor `source`, exported as `memory_source`.
  };

  Kind kind = Kind::Written;
  const Value* value = nullptr;
  const TensorHandleFactory* factory = nullptr;
  bool padded = false;
  int source = kNone;
  MemorySource memory_source = MemorySource::Malloc;
  /// Another factory imports it, so it is a whole tensor in the arena.
  bool is_exported = false;
  /// The tasks that write or read it, in order and once each.
  std::vector<int> tasks{};
  /// That of `value`, which a resize then need not fetch.
  int value_id = value != nullptr ? value->Id() : kNone;
};

/// A back end's step, or without one a copy from its input to its output.
struct Task {
  Guid guid{};
  int backend = kNone;
  std::unique_ptr<Step> step;
  /// Tensors, with `kNone` for an input that was left out.
  std::vector<int> inputs;
  std::vector<int> outputs;

  /// Null unless the task has just one layer.
  const Layer* SoleLayer() const {
    return step != nullptr && step->Layers().size() == 1 ? step->Layers()[0] : nullptr;
  }
  /// The tensor through which the step reads `value`, or `kNone`.
  int TensorOf(const Value* value) const;
};

struct Edge {
  const Value* value;
  const Layer* reader;
  EdgeChoice choice;
};

struct LayerPlace {
  /// An index into the back ends. Boundary layers and shape arithmetic have `kNone`.
  int backend = kNone;
  bool is_pinned = false;
  std::vector<Refusal> refusals{};
};

/// A tensor that a variable fills or receives.
struct BoundaryTensor {
  int tensor = kNone;
  int variable = kNone;
  bool is_output = false;
};

/// A tensor that a loop or a run reads from one variable and writes to another. Then the two trade
/// buffers, unless they have shared one.
struct Carried {
  int current = 0;
  int next = 0;
};

/// See compile/updates.h.
struct Update {
  Carried variables;
  int input_tensor = kNone;
  int output_tensor = kNone;
  int task = kNone;
  /// The axis that grows, which may count from the end. A scatter has none.
  std::optional<int> axis;
};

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
  /// What each context's shapes start from.
  std::shared_ptr<const Shapes> open_shapes;

  // From `PlaceLayers`, by layer id.
  std::vector<LayerPlace> places;

  // From `Schedule`: what the stage does, in order, and in whose memory.
  std::vector<Edge> edges;
  std::vector<StageTensor> tensors;
  std::vector<Task> tasks;
  /// The tensors of kind `Input`, and then one for each output.
  std::vector<BoundaryTensor> boundaries;
  /// By value id. The first is where a task's output is written.
  std::vector<std::vector<int>> tensors_of;
  /// By layer id, with `kNone` for boundary layers and shape arithmetic.
  std::vector<int> task_of;
  std::vector<Update> updates;

  std::span<const BoundaryTensor> Outputs() const {
    return std::span(boundaries).last(output_variables.size());
  }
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

// What a stage does, in order, and in whose memory: all that does not depend on shapes.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "compile/edges.h"
#include "compile/placement.h"

namespace tenon {

inline constexpr int kNone = -1;

/// A value in one factory's memory. A value that crosses between back ends has several.
struct Slot {
  enum class Kind {
    Input,     ///< The stage's input number `source`.
    Constant,  ///< The engine's.
    Planned,   ///< The result of shape arithmetic.
    Written,   ///< By a task.
    Imported,  ///< The memory of slot `source`, exported as `memory_source`.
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
  /// Slots, with `kNone` for an input that was left out.
  std::vector<int> inputs;
  std::vector<int> outputs;

  /// Null unless the task has just one layer.
  const Layer* SoleLayer() const {
    return step != nullptr && step->Layers().size() == 1 ? step->Layers()[0] : nullptr;
  }
  /// The slot through which the step reads `value`, or `kNone`.
  int SlotOf(const Value* value) const;
};

struct Edge {
  const Value* value;
  const Layer* reader;
  EdgeChoice choice;
};

struct Schedule {
  StagePlacement places;
  std::vector<Edge> edges;
  std::vector<Slot> slots;
  std::vector<Task> tasks;
  /// The slots of kind `Input`.
  std::vector<int> input_slots;
  /// For each of the stage's outputs, the slot that holds it.
  std::vector<int> output_slots;
  /// By value id. The first is where a task's output is written.
  std::vector<std::vector<int>> slots_of;
  /// By layer id, with `kNone` for boundary layers and shape arithmetic.
  std::vector<int> task_of;
};

/// Has the back ends prepare their subgraphs, and joins their steps by the cheapest edges.
Schedule BuildSchedule(const Stage& stage, StagePlacement places, const BackendSet& backends,
                       const TensorHandleFactory& host);

}  // namespace tenon

#pragma once

#include <memory>
#include <vector>

#include "run/arena.h"
#include "run/engine_state.h"
#include "run/profiler.h"
#include "run/run_control.h"
#include "run/undo_log.h"
#include "run/variable.h"

namespace tenon {

/// What all of one context's executions share.
struct Workspace {
  explicit Workspace(EngineState& shared) : engine(shared) {}

  EngineState& engine;
  /// By back end; null for one that is unavailable.
  std::vector<std::unique_ptr<Queue>> queues;
  /// One for each factory.
  std::vector<Arena> arenas;
  std::vector<Variable> variables;
  UndoLog undo_log;
  RunControl control;
  /// Null unless profiling.
  Profiler* profiler = nullptr;
  DebugCallback debug_callback;
  /// Counts the changes of `debug_callback`.
  int debug_revision = 0;
};

}  // namespace tenon

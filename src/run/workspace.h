#pragma once

#include <memory>
#include <optional>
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
  /// From when profiling is first switched on. `profiler` points to it while it is.
  std::optional<Profiler> profile;
  Profiler* profiler = nullptr;
  DebugCallback debug_callback;
};

}  // namespace tenon

#pragma once

#include <memory>
#include <vector>

#include "run/engine_state.h"
#include "run/profiler.h"
#include "run/run_control.h"
#include "run/variable.h"
#include "tenon/backend/memory_group.h"

namespace tenon {

/// What all of one context's executions share.
struct Workspace {
  /// One arena for each factory. Every execution's memory group is a sibling of its owner's.
  struct Arena {
    const TensorHandleFactory* factory;
    MemoryGroup owner;
  };

  std::shared_ptr<EngineState> engine;
  /// By back end; null for one that is unavailable.
  std::vector<std::unique_ptr<Queue>> queues;
  std::vector<Arena> arenas;
  std::vector<Wire> wires;
  RunControl control;
  /// Null unless profiling.
  Profiler* profiler = nullptr;
  DebugCallback debug_callback;
  /// Counts the changes of `debug_callback`.
  int debug_revision = 0;
};

}  // namespace tenon

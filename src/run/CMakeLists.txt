target_sources(tenon_objects PRIVATE
  arena.cpp
  boundaries.cpp
  context.cpp
  control_flow.cpp
  engine.cpp
  execution.cpp
  execution_cache.cpp
  execution_fitting.cpp
  interpreter.cpp
  kept_state.cpp
  profiler.cpp
  queue.cpp
  run_control.cpp
  run_promise.cpp
  task_description.cpp
  undo_log.cpp
  variable.cpp)

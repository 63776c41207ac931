target_sources(tenon_objects PRIVATE
  boundaries.cpp
  context.cpp
  control_flow.cpp
  engine.cpp
  execution.cpp
  interpreter.cpp
  kept_state.cpp
  profiler.cpp
  queue.cpp
  run_control.cpp
  run_promise.cpp
  task_description.cpp
  tensor_set.cpp
  variable.cpp)

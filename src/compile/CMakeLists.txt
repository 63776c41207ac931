target_sources(tenon_objects PRIVATE
  aliasing.cpp
  backend_discovery.cpp
  backend_set.cpp
  bodies.cpp
  edges.cpp
  held_weights.cpp
  islands.cpp
  options.cpp
  placement.cpp
  program.cpp
  report.cpp
  schedule.cpp
  shapes.cpp
  stage.cpp
  twins.cpp
  updates.cpp)

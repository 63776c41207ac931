target_sources(tenon_objects PRIVATE
  arguments.cpp
  context.cpp
  engine.cpp
  network.cpp
  state.cpp
  status.cpp
  tensors.cpp)

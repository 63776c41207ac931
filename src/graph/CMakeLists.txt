target_sources(tenon_objects PRIVATE
  constant.cpp
  constant_propagation.cpp
  evaluation.cpp
  graph.cpp
  network.cpp
  operator.cpp)

target_sources(tenon_objects PRIVATE
  constant.cpp
  constant_propagation.cpp
  constant_views.cpp
  control.cpp
  dimension.cpp
  dimension_text.cpp
  evaluation.cpp
  graph.cpp
  network.cpp
  operator.cpp
  run_count.cpp
  symbols.cpp)

target_sources(tenon_objects PRIVATE
  constant.cpp
  constant_memo.cpp
  constant_propagation.cpp
  constant_views.cpp
  control.cpp
  dimension.cpp
  dimension_text.cpp
  evaluation.cpp
  graph.cpp
  network.cpp
  operator.cpp
  operator_digest.cpp
  run_count.cpp
  symbols.cpp)

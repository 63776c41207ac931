target_sources(tenon_unit_tests PRIVATE
  layout_test.cpp
  rewrites_test.cpp
  sample_graph.cpp
  sizes_test.cpp)

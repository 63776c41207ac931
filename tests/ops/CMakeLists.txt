target_sources(tenon_unit_tests PRIVATE
  float16_test.cpp
  kernels_test.cpp
  shape_rules_test.cpp)

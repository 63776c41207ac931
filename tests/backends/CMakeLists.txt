target_sources(tenon_api_tests PRIVATE
  guarded_memory.cpp
  harness.cpp
  cpu_test.cpp
  layers_test.cpp
  products_test.cpp
  recurrent_test.cpp
  types_test.cpp)

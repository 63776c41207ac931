target_sources(tenon_api_tests PRIVATE
  device_coverage.cpp
  guarded_memory.cpp
  harness.cpp
  targets.cpp
  byte_layers_test.cpp
  cpu_test.cpp
  layers_test.cpp
  machine_test.cpp
  products_test.cpp
  recurrent_test.cpp
  rows_test.cpp
  signal_test.cpp
  thin_layers_test.cpp
  transformer_test.cpp
  types_test.cpp
  winograd_test.cpp)

# Some also read headers of the cpu back end, such as its table of products.
target_sources(tenon_api_tests PRIVATE kernels_test.cpp strips_test.cpp)
target_include_directories(tenon_api_tests PRIVATE ../../backends)
set_source_files_properties(cpu_test.cpp TARGET_DIRECTORY tenon_api_tests PROPERTIES
  INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/src)

target_sources(tenon_unit_tests PRIVATE partition_test.cpp)
target_include_directories(tenon_unit_tests PRIVATE ../../backends)

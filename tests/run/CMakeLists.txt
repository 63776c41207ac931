target_sources(tenon_api_tests PRIVATE
  binding_test.cpp
  concurrency_test.cpp
  context_test.cpp
  control_test.cpp
  endurance_test.cpp
  exhaustion_test.cpp
  feedback_test.cpp
  fork_test.cpp
  interruption_test.cpp
  memory_limit_test.cpp
  memory_test.cpp
  observation_test.cpp
  plugin_test.cpp
  resizing_test.cpp)

add_subdirectory(${PROJECT_SOURCE_DIR}/examples/backend example_backend)
add_library(tenon_backend_probe MODULE plugins/probe.cpp)
foreach(fault OUTDATED UNAVAILABLE FOREIGN)
  string(TOLOWER ${fault} id)
  add_library(tenon_backend_${id} MODULE plugins/faulty.cpp)
  target_compile_definitions(tenon_backend_${id} PRIVATE FAULT_${fault})
endforeach()

set(plugin_directory ${PROJECT_BINARY_DIR}/test-backends)
foreach(id example probe outdated unavailable foreign)
  tenon_configure_target(tenon_backend_${id})
  target_link_libraries(tenon_backend_${id} PRIVATE tenon Threads::Threads)
  set_target_properties(tenon_backend_${id} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${plugin_directory})
  add_dependencies(tenon_api_tests tenon_backend_${id})
endforeach()

# Arm NN's application API over Tenon's public headers. Its own headers need only C++17.

add_library(tenon_armnn ${TENON_LIBRARY_TYPE}
  src/brief_lock.cpp
  src/conversions.cpp
  src/depthwise_weights.cpp
  src/graph.cpp
  src/layer.cpp
  src/logging.cpp
  src/model_parser.cpp
  src/network.cpp
  src/optimize.cpp
  src/options.cpp
  src/profiler.cpp
  src/runner.cpp
  src/runtime.cpp
  src/serializer.cpp
  src/table_writer.cpp
  src/tensor.cpp
  src/threadpool.cpp
  src/view_descriptors.cpp)
add_library(Tenon::armnn ALIAS tenon_armnn)
tenon_configure_target(tenon_armnn)
tenon_precompile_headers(tenon_armnn <sstream>)
tenon_batch_sources(tenon_armnn)
tenon_use_headers(tenon_armnn PRIVATE flatbuffers)
set_target_properties(tenon_armnn PROPERTIES
  CXX_VISIBILITY_PRESET default
  EXPORT_NAME armnn
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION}
  INSTALL_RPATH $ORIGIN
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(tenon_armnn PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_compile_features(tenon_armnn INTERFACE cxx_std_17)
target_link_libraries(tenon_armnn PRIVATE tenon Threads::Threads)

add_executable(armnn_overhead EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/measures/armnn_overhead.cpp)
tenon_configure_target(armnn_overhead)
target_link_libraries(armnn_overhead PRIVATE tenon tenon_armnn)
set_target_properties(armnn_overhead PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(TENON_BUILD_CLI)
  add_subdirectory(execute_network)
endif()

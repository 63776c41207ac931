if(CMAKE_CROSSCOMPILING AND EXISTS /usr/src/googletest/CMakeLists.txt)
  # Debian's package has its source, and a library for the host alone.
  set(BUILD_GMOCK OFF)
  set(INSTALL_GTEST OFF)
  add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL)
else()
  find_package(GTest REQUIRED)
endif()

# tenon_configure_test(PROGRAM [SHARD...]): ctest runs the shards, numbered from 0, side by side.
function(tenon_configure_test program)
  tenon_configure_target(${program})
  tenon_precompile_headers(${program} <gtest/gtest.h>)
  target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${program} PRIVATE GTest::gtest_main Threads::Threads)
  # Optimizing test bodies takes longer than running them.
  target_compile_options(${program} PRIVATE -O0)
  if(NOT ARGN)
    add_test(NAME ${program} COMMAND ${program} --gtest_brief=1)
  endif()
  list(LENGTH ARGN shards)
  foreach(shard IN LISTS ARGN)
    add_test(NAME ${program}_${shard} COMMAND ${program} --gtest_brief=1)
    set_tests_properties(${program}_${shard} PROPERTIES
      ENVIRONMENT "GTEST_TOTAL_SHARDS=${shards};GTEST_SHARD_INDEX=${shard}")
  endforeach()
endfunction()

# Two programs: tenon_unit_tests links the library's objects and may use any header;
# tenon_api_tests links libtenon.so and sees what an application sees.
add_executable(tenon_unit_tests support/tensors.cpp)
target_link_libraries(tenon_unit_tests PRIVATE tenon_objects)
add_executable(tenon_api_tests
  support/allocation_count.cpp support/networks.cpp support/tensors.cpp)
target_link_libraries(tenon_api_tests PRIVATE tenon)

tenon_configure_test(tenon_unit_tests)
tenon_configure_test(tenon_api_tests 0 1 2 3)

# For bench/threads. It takes the place of `ThreadPool::Run`.
set(loop_symbol _ZN5tenon10ThreadPool3RunElPKvPFvS2_liE)
add_executable(thread_shares EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/measures/thread_shares.cpp)
tenon_configure_target(thread_shares)
target_link_libraries(thread_shares PRIVATE tenon_objects)
target_compile_definitions(thread_shares PRIVATE TENON_LOOP_SYMBOL="${loop_symbol}")
target_link_options(thread_shares PRIVATE LINKER:--wrap=${loop_symbol})
set_target_properties(thread_shares PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_subdirectory(base)
add_subdirectory(graph)
add_subdirectory(ops)
add_subdirectory(formats)
add_subdirectory(passes)
add_subdirectory(sdk)
add_subdirectory(run)
add_subdirectory(backends)
add_subdirectory(c_api)
if(TENON_BUILD_GPU)
  add_subdirectory(gpu)
endif()
if(TENON_BUILD_ARMNN)
  add_subdirectory(compat)
endif()

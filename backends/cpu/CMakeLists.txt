target_sources(tenon_objects PRIVATE
  chaining.cpp
  cpu_backend.cpp
  encodings.cpp
  float32_twin.cpp
  fusion.cpp
  instruction_set.cpp
  layout.cpp
  row_loop.cpp
  step.cpp
  strided_copy.cpp
  wide_numbers.cpp
  kernels/portable/table.cpp
  routines/arg_reduction.cpp
  routines/attention.cpp
  routines/convolution.cpp
  routines/depthwise.cpp
  routines/dynamic_matmul.cpp
  routines/elementwise.cpp
  routines/elementwise_chain.cpp
  routines/epilogue.cpp
  routines/folder.cpp
  routines/gather.cpp
  routines/gemm_convolution.cpp
  routines/gemm_schedule.cpp
  routines/indexing.cpp
  routines/linear_quantization.cpp
  routines/logic.cpp
  routines/matmul.cpp
  routines/movement.cpp
  routines/normalize.cpp
  routines/packed_weights.cpp
  routines/phased_convolution.cpp
  routines/pooling.cpp
  routines/product_kernels.cpp
  routines/recurrent.cpp
  routines/reduction.cpp
  routines/resize.cpp
  routines/row_by_row.cpp
  routines/row_routine.cpp
  routines/sequence.cpp
  routines/sequencing.cpp
  routines/shared_kernels.cpp
  routines/softmax.cpp
  routines/state_product.cpp
  routines/strips.cpp
  routines/wide_elementwise.cpp
  routines/wide_resize.cpp
  routines/winograd.cpp)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  target_sources(tenon_objects PRIVATE kernels/avx2/table.cpp)
  set_source_files_properties(kernels/avx2/table.cpp TARGET_DIRECTORY tenon_objects PROPERTIES
    COMPILE_OPTIONS "-mavx2;-mfma" COMPILE_DEFINITIONS TENON_COMPILE_AVX2
    SKIP_PRECOMPILE_HEADERS ON)
endif()

if(TENON_SANITIZERS STREQUAL "thread" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # With this instrumentation, g++ 12 takes a zeroed vector for an uninitialized one.
  set_property(SOURCE kernels/portable/table.cpp kernels/avx2/table.cpp
    TARGET_DIRECTORY tenon_objects APPEND PROPERTY COMPILE_OPTIONS -Wno-maybe-uninitialized)
endif()

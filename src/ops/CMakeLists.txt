target_sources(tenon_objects PRIVATE
  arg_search.cpp
  assertion.cpp
  attention.cpp
  axes.cpp
  binary.cpp
  bits.cpp
  block_matmul.cpp
  broadcast.cpp
  conversion.cpp
  convolution.cpp
  cumulative.cpp
  detection.cpp
  dimension_rules.cpp
  dynamic_products.cpp
  dynamic_quantization.cpp
  element_rules.cpp
  elements.cpp
  fixed_point.cpp
  formula.cpp
  fourier.cpp
  generic_kernel.cpp
  generic_reducer.cpp
  gguf_blocks.cpp
  grid_sample.cpp
  indexing.cpp
  integer_lstm.cpp
  linear_algebra.cpp
  linear_quantization.cpp
  logic.cpp
  lookup.cpp
  matmul.cpp
  movement.cpp
  normalize.cpp
  packing.cpp
  pad.cpp
  pickers.cpp
  pooling.cpp
  pooling_windows.cpp
  products.cpp
  random.cpp
  recurrent.cpp
  recurrent_floats.cpp
  reduction.cpp
  region_pooling.cpp
  reshaping.cpp
  resize.cpp
  resize_taps.cpp
  rotary_embedding.cpp
  run_kernels.cpp
  runs.cpp
  selection.cpp
  sequencing.cpp
  sizes.cpp
  slice.cpp
  softmax.cpp
  tile.cpp
  unary.cpp
  window.cpp)

# Weights are folded by these files' loops. At -O2 g++ leaves a loop of unknown length scalar, and a
# precompiled header would bring that setting back. errno would keep a square root scalar.
target_compile_options(tenon_objects PRIVATE -fno-math-errno)
set(vectorize)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  list(APPEND vectorize -fvect-cost-model=dynamic --param=vect-epilogues-nomask=0)
endif()
set_source_files_properties(binary.cpp conversion.cpp cumulative.cpp random.cpp runs.cpp unary.cpp
  TARGET_DIRECTORY tenon_objects PROPERTIES COMPILE_OPTIONS "${vectorize}" SKIP_PRECOMPILE_HEADERS ON)

target_sources(tenon_objects PRIVATE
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
  dynamic_matmul.cpp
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
  matmul.cpp
  movement.cpp
  normalize.cpp
  packing.cpp
  pad.cpp
  pooling.cpp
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

# Weights are folded by their loops, which -O2 leaves scalar, as errno would a square root.
target_compile_options(tenon_objects PRIVATE -fno-math-errno)
set_source_files_properties(binary.cpp conversion.cpp runs.cpp unary.cpp
  TARGET_DIRECTORY tenon_objects PROPERTIES
  COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)

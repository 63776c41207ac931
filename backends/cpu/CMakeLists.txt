target_sources(tenon_objects PRIVATE
  cpu_backend.cpp
  encodings.cpp
  layout.cpp
  partition.cpp
  shared_kernels.cpp
  step.cpp
  depthwise/depthwise.cpp
  fusion/arithmetic_run.cpp
  fusion/chain.cpp
  fusion/chaining.cpp
  fusion/denormals.cpp
  fusion/fusion.cpp
  fusion/pieces.cpp
  fusion/strip_tiles.cpp
  fusion/strips.cpp
  machine/instruction_set.cpp
  machine/machine.cpp
  machine/peaks.cpp
  movement/channel_padding.cpp
  movement/gather.cpp
  movement/indexing.cpp
  movement/movement.cpp
  movement/strided_copy.cpp
  products/attention.cpp
  products/attention_plan.cpp
  products/axis_phases.cpp
  products/convolution.cpp
  products/dynamic_products.cpp
  products/early_packing.cpp
  products/epilogue.cpp
  products/gemm_convolution.cpp
  products/gemm_schedule.cpp
  products/matmul.cpp
  products/packed_weights.cpp
  products/phased_convolution.cpp
  products/phases.cpp
  products/product_kernels.cpp
  products/recurrent.cpp
  products/state_product.cpp
  products/thin_convolution.cpp
  products/thin_upsampling.cpp
  products/window_convolution.cpp
  products/winograd.cpp
  products/winograd_choice.cpp
  products/winograd_schedule.cpp
  products/winograd_tiles.cpp
  products/winograd_weights.cpp
  rows/arg_reduction.cpp
  rows/dynamic_quantization.cpp
  rows/element_taps.cpp
  rows/elementwise.cpp
  rows/image_resize.cpp
  rows/linear_quantization.cpp
  rows/logic.cpp
  rows/normalize.cpp
  rows/pooling.cpp
  rows/reducer.cpp
  rows/reduction.cpp
  rows/resize.cpp
  rows/rotary_embedding.cpp
  rows/row_by_row.cpp
  rows/row_loop.cpp
  rows/row_routine.cpp
  rows/softmax.cpp
  selection/detection.cpp
  selection/suppression.cpp
  selection/top_k.cpp
  signal/fourier.cpp
  signal/grid_sample.cpp
  signal/region_pooling.cpp)

# tenon_add_instruction_set(NAME PRIMITIVES [FLAG...]) compiles kernels/NAME/table.cpp and, for a set
# with primitives of its own, each family's table.cpp.
function(tenon_add_instruction_set name primitives)
  set(sources kernels/${name}/table.cpp)
  if(name STREQUAL primitives)
    foreach(family products rows depthwise signal thin)
      # A target has one set of flags for a file, so each instruction set needs a file of its own.
      set(source ${CMAKE_CURRENT_BINARY_DIR}/kernels/${name}/${family}.cpp)
      file(CONFIGURE OUTPUT ${source} CONTENT "#include \"cpu/kernels/${family}/table.cpp\"\n")
      list(APPEND sources ${source})
    endforeach()
  endif()
  set(definitions TENON_ISA=${name} TENON_VECTORS=${primitives}
    TENON_PRIMITIVES="cpu/kernels/${primitives}/primitives.h")
  set(flags ${ARGN})
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND
     (TENON_SANITIZERS STREQUAL "thread" OR primitives STREQUAL "avx512"))
    # g++ 12 takes a zeroed vector, and its own intrinsics' undefined ones, for uninitialized.
    list(APPEND flags -Wno-maybe-uninitialized -Wno-uninitialized)
  endif()
  if(TENON_BUILD_FUZZERS)
    # Counting the branches of inner loops would take most of the time, and guide nothing.
    list(APPEND flags -fno-sanitize=fuzzer-no-link)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND TENON_SANITIZERS MATCHES "address" AND
     primitives STREQUAL "avx512")
    # clang 19's sanitizer aligns a dynamic frame to 32 bytes, and then stores 64 aligned in it.
    list(APPEND flags -mllvm=-asan-stack-dynamic-alloca=0 -fsanitize-address-use-after-return=never)
  endif()
  target_sources(tenon_objects PRIVATE ${sources})
  set_source_files_properties(${sources} TARGET_DIRECTORY tenon_objects PROPERTIES
    COMPILE_OPTIONS "${flags}" COMPILE_DEFINITIONS "${definitions}" SKIP_PRECOMPILE_HEADERS ON)
endfunction()

tenon_add_instruction_set(portable portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  set(avx2 -mavx2 -mfma -mf16c)
  set(avx_vnni -mavxvnni)
  set(avx512 -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  set(avx512_vnni ${avx512} -mavx512vnni)
  if(TENON_X86_EMULATION)
    foreach(set avx_vnni avx512 avx512_vnni)
      set(${set} -DTENON_EMULATES_X86 -include${TENON_X86_EMULATION} -O1 -Wno-psabi)
    endforeach()
    set_source_files_properties(machine/machine.cpp TARGET_DIRECTORY tenon_objects PROPERTIES
      COMPILE_DEFINITIONS TENON_EMULATES_X86 SKIP_PRECOMPILE_HEADERS ON)
  endif()
  tenon_add_instruction_set(avx2 avx2 ${avx2})
  tenon_add_instruction_set(avx_vnni avx2 ${avx2} ${avx_vnni} -DTENON_HAS_VNNI)
  tenon_add_instruction_set(avx512 avx512 ${avx2} ${avx512})
  tenon_add_instruction_set(avx512_vnni avx512 ${avx2} ${avx512_vnni} -DTENON_HAS_VNNI)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  tenon_add_instruction_set(neon neon)
  tenon_add_instruction_set(neon_dot neon -march=armv8.2-a+dotprod)
  tenon_add_instruction_set(neon_i8mm neon -march=armv8.2-a+i8mm)
endif()

# The gles and opencl plug-ins. They see only the public headers, and each is built if its API's
# development files are installed.

find_package(OpenCL QUIET)
find_path(TENON_GLES_INCLUDE_DIR GLES3/gl31.h)
find_path(TENON_EGL_INCLUDE_DIR EGL/egl.h)
find_library(TENON_GLES_LIBRARY GLESv2)
find_library(TENON_EGL_LIBRARY EGL)

add_library(tenon_gpu_common OBJECT EXCLUDE_FROM_ALL
  common/backend.cpp
  common/device.cpp
  common/device_list.cpp
  common/device_queue.cpp
  common/epilogue.cpp
  common/expansion.cpp
  common/expressions.cpp
  common/fused_kernel.cpp
  common/launch.cpp
  common/layout.cpp
  common/maths.cpp
  common/memory.cpp
  common/node.cpp
  common/resources.cpp
  common/source.cpp
  common/step.cpp
  common/text.cpp
  common/tuner.cpp
  common/kernels/concatenation.cpp
  common/kernels/elementwise.cpp
  common/kernels/gather.cpp
  common/kernels/mask.cpp
  common/kernels/normalization.cpp
  common/kernels/product.cpp
  common/kernels/product_weights.cpp
  common/kernels/rearrangement.cpp
  common/kernels/reduction.cpp
  common/kernels/resize.cpp
  common/kernels/rotary_embedding.cpp)
tenon_configure_target(tenon_gpu_common)
tenon_precompile_headers(tenon_gpu_common)
tenon_batch_sources(tenon_gpu_common)
set_source_files_properties(common/text.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(tenon_gpu_common PUBLIC ..)
target_link_libraries(tenon_gpu_common PUBLIC tenon Threads::Threads)
tenon_use_headers(tenon_gpu_common PUBLIC fmt)

# add_gpu_backend(ID SOURCE...)
function(add_gpu_backend id)
  set(target tenon_backend_${id})
  list(TRANSFORM ARGN PREPEND ${id}/)
  add_library(${target} MODULE ${ARGN})
  tenon_configure_target(${target})
  target_link_libraries(${target} PRIVATE tenon_gpu_common)
  # The library looks for plug-ins in this folder beside itself.
  set_target_properties(${target} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:tenon>/tenon-backends
    INSTALL_RPATH $ORIGIN/..)
  set(TENON_GPU_BACKENDS ${TENON_GPU_BACKENDS} ${target} PARENT_SCOPE)
endfunction()

if(TENON_GLES_INCLUDE_DIR AND TENON_EGL_INCLUDE_DIR AND TENON_GLES_LIBRARY AND TENON_EGL_LIBRARY)
  add_gpu_backend(gles driver.cpp gl_buffer.cpp gl_device.cpp gl_thread.cpp translation.cpp)
  target_include_directories(tenon_backend_gles SYSTEM PRIVATE
    ${TENON_GLES_INCLUDE_DIR} ${TENON_EGL_INCLUDE_DIR})
  target_compile_definitions(tenon_backend_gles PRIVATE EGL_NO_X11)
  target_link_libraries(tenon_backend_gles PRIVATE ${TENON_GLES_LIBRARY} ${TENON_EGL_LIBRARY})
else()
  message(STATUS "The gles back end is left out: EGL's or GLES's development files are missing")
endif()

if(OpenCL_FOUND)
  add_gpu_backend(opencl api.cpp cl_device.cpp command_queue.cpp driver.cpp translation.cpp)
  target_link_libraries(tenon_backend_opencl PRIVATE OpenCL::OpenCL)
else()
  message(STATUS "The opencl back end is left out: OpenCL's development files are missing")
endif()

set(TENON_GPU_BACKENDS ${TENON_GPU_BACKENDS} PARENT_SCOPE)

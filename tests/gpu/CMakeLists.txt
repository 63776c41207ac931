if(NOT TARGET tenon_backend_gles OR NOT TARGET tenon_backend_opencl)
  message(FATAL_ERROR "The tests need both GPU back ends, or else -DTENON_BUILD_GPU=OFF.")
endif()
find_package(OpenCL REQUIRED)

add_executable(tenon_gpu_tests
  ../support/networks.cpp
  ../support/tensors.cpp
  application.cpp
  driver_spy.cpp
  faults_test.cpp
  kernels_test.cpp
  memory_test.cpp
  placement_test.cpp)
tenon_configure_test(tenon_gpu_tests)
# The plug-ins find driver_spy.cpp's functions before the drivers' own.
set_target_properties(tenon_gpu_tests PROPERTIES ENABLE_EXPORTS ON)
target_compile_definitions(tenon_gpu_tests PRIVATE EGL_NO_X11 CL_TARGET_OPENCL_VERSION=120)
target_link_libraries(tenon_gpu_tests PRIVATE
  tenon OpenCL::OpenCL ${TENON_GLES_LIBRARY} ${TENON_EGL_LIBRARY} ${CMAKE_DL_LIBS})
add_dependencies(tenon_gpu_tests ${TENON_GPU_BACKENDS})

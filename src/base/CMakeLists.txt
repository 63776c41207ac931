target_sources(tenon_objects PRIVATE
  build_identity.cpp
  core_speeds.cpp
  data_type.cpp
  digest.cpp
  error.cpp
  fence.cpp
  file_stamps.cpp
  fork.cpp
  format.cpp
  huge_pages.cpp
  interruption.cpp
  memory.cpp
  memory_budget.cpp
  narrow_types.cpp
  partial_copy.cpp
  plane_copy.cpp
  quantization.cpp
  shape.cpp
  source_file.cpp
  strided_copy.cpp
  system_text.cpp
  tensor.cpp
  thread_pool.cpp
  usable_cores.cpp
  version.cpp)
set_source_files_properties(version.cpp TARGET_DIRECTORY tenon_objects
  PROPERTIES COMPILE_DEFINITIONS TENON_VERSION="${PROJECT_VERSION}")
tenon_use_headers(tenon_objects PRIVATE xxhash)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  target_sources(tenon_objects PRIVATE digest_avx2.cpp)
  set_source_files_properties(digest_avx2.cpp TARGET_DIRECTORY tenon_objects PROPERTIES
    COMPILE_OPTIONS -mavx2 SKIP_PRECOMPILE_HEADERS ON)
endif()
# Their macros choose how a library is included.
set_source_files_properties(digest.cpp format.cpp TARGET_DIRECTORY tenon_objects PROPERTIES
  SKIP_UNITY_BUILD_INCLUSION ON)

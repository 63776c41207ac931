target_sources(tenon_objects PRIVATE
  data_type.cpp
  error.cpp
  fence.cpp
  fork.cpp
  format.cpp
  mapped_file.cpp
  memory.cpp
  narrow_types.cpp
  quantization.cpp
  shape.cpp
  strided_copy.cpp
  tensor.cpp
  thread_pool.cpp
  usable_cores.cpp
  version.cpp)
set_source_files_properties(version.cpp TARGET_DIRECTORY tenon_objects
  PROPERTIES COMPILE_DEFINITIONS TENON_VERSION="${PROJECT_VERSION}")

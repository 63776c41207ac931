target_sources(tenon_objects PRIVATE
  data_type.cpp
  error.cpp
  format.cpp
  quantization.cpp
  shape.cpp
  strided_copy.cpp
  tensor.cpp
  version.cpp)
set_source_files_properties(version.cpp TARGET_DIRECTORY tenon_objects
  PROPERTIES COMPILE_DEFINITIONS TENON_VERSION="${PROJECT_VERSION}")

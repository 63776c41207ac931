# The benchmark's worker reads and writes its arrays with these objects too.
add_library(tenon_command_objects OBJECT
  bench.cpp
  compare.cpp
  conversion.cpp
  devices.cpp
  difference.cpp
  faulty_workload.cpp
  exif.cpp
  files.cpp
  image.cpp
  image_input.cpp
  inputs.cpp
  inspect.cpp
  json_reports.cpp
  labels.cpp
  npy.cpp
  profile.cpp
  run.cpp
  table.cpp
  text.cpp
  workloads.cpp)
tenon_configure_target(tenon_command_objects)
tenon_use_headers(tenon_command_objects PUBLIC fmt)
tenon_use_headers(tenon_command_objects PRIVATE json stb)
target_include_directories(tenon_command_objects INTERFACE .)
target_link_libraries(tenon_command_objects PUBLIC tenon)

add_executable(tenon_command main.cpp)
tenon_configure_target(tenon_command)
tenon_use_headers(tenon_command PRIVATE cli11)
target_link_libraries(tenon_command PRIVATE tenon_command_objects)
set_target_properties(tenon_command PROPERTIES
  OUTPUT_NAME tenon
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Optimizing CLI11 and nlohmann/json takes a long time, for no gain.
set_source_files_properties(main.cpp json_reports.cpp PROPERTIES COMPILE_OPTIONS -O0)

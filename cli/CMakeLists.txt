# What ExecuteNetwork uses too.
add_library(tenon_command_output OBJECT output_files.cpp text.cpp)
tenon_configure_target(tenon_command_output)
tenon_use_headers(tenon_command_output PRIVATE fmt)
target_include_directories(tenon_command_output INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tenon_command_output PUBLIC tenon)

add_executable(tenon_command
  bench.cpp
  compare.cpp
  conversion.cpp
  devices.cpp
  difference.cpp
  exif.cpp
  faulty_workload.cpp
  files.cpp
  folder_lock.cpp
  image.cpp
  image_input.cpp
  input_budget.cpp
  input_metadata.cpp
  inputs.cpp
  inspect.cpp
  json_reports.cpp
  kernel_bench.cpp
  kernel_samples.cpp
  labels.cpp
  lanes.cpp
  main.cpp
  model.cpp
  npy.cpp
  output_folder.cpp
  pixel_scaling.cpp
  profile.cpp
  profile_page.cpp
  run.cpp
  sound_input.cpp
  table.cpp
  wav.cpp
  workload_graph.cpp
  workloads.cpp)
tenon_configure_target(tenon_command)
tenon_precompile_headers(tenon_command)
tenon_use_headers(tenon_command PRIVATE cli11 fmt json stb)
target_link_libraries(tenon_command PRIVATE tenon_command_output)
set_target_properties(tenon_command PROPERTIES
  OUTPUT_NAME tenon
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Optimizing CLI11 and nlohmann/json takes a long time, for no gain.
set_source_files_properties(main.cpp json_reports.cpp PROPERTIES
  COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

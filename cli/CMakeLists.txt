# What ExecuteNetwork uses too.
add_library(tenon_command_output OBJECT reports/output_files.cpp reports/text.cpp)
tenon_configure_target(tenon_command_output)
tenon_use_headers(tenon_command_output PRIVATE fmt)
target_include_directories(tenon_command_output PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tenon_command_output PUBLIC tenon)

add_executable(tenon_command
  main.cpp
  commands/bench.cpp
  commands/compare.cpp
  commands/devices.cpp
  commands/difference.cpp
  commands/faulty_workload.cpp
  commands/inspect.cpp
  commands/kernel_bench.cpp
  commands/kernel_samples.cpp
  commands/lanes.cpp
  commands/profile.cpp
  commands/run.cpp
  commands/workload_graph.cpp
  commands/workloads.cpp
  inputs/assignment.cpp
  inputs/conversion.cpp
  inputs/exif.cpp
  inputs/files.cpp
  inputs/image.cpp
  inputs/image_input.cpp
  inputs/input_budget.cpp
  inputs/input_metadata.cpp
  inputs/inputs.cpp
  inputs/labels.cpp
  inputs/literal.cpp
  inputs/npy.cpp
  inputs/pixel_scaling.cpp
  inputs/shapes.cpp
  inputs/sound_input.cpp
  inputs/wav.cpp
  reports/json_reports.cpp
  reports/output_folder.cpp
  reports/profile_page.cpp
  reports/table.cpp)
tenon_configure_target(tenon_command)
tenon_precompile_headers(tenon_command)
tenon_batch_sources(tenon_command)
tenon_use_headers(tenon_command PRIVATE cli11 fmt json stb)
target_link_libraries(tenon_command PRIVATE tenon_command_output)
set_target_properties(tenon_command PROPERTIES
  OUTPUT_NAME tenon
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Optimizing CLI11 and nlohmann/json takes a long time, for no gain.
set_source_files_properties(main.cpp reports/json_reports.cpp PROPERTIES
  COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
# It holds stb_image, macros and all.
set_source_files_properties(inputs/image.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

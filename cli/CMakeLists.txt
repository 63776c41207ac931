find_path(TENON_EXIF_INCLUDE_DIR libexif/exif-data.h)
find_library(TENON_EXIF_LIBRARY exif)
if(NOT TENON_EXIF_INCLUDE_DIR OR NOT TENON_EXIF_LIBRARY)
  message(FATAL_ERROR
    "The tenon command needs libexif. Install libexif-dev, or set TENON_BUILD_CLI to OFF.")
endif()

add_executable(tenon_command
  bench.cpp
  compare.cpp
  conversion.cpp
  devices.cpp
  difference.cpp
  files.cpp
  image.cpp
  image_input.cpp
  inputs.cpp
  inspect.cpp
  json_reports.cpp
  labels.cpp
  main.cpp
  npy.cpp
  profile.cpp
  run.cpp
  table.cpp
  text.cpp
  workloads.cpp)
tenon_configure_target(tenon_command)
tenon_use_headers(tenon_command PRIVATE fmt cli11 json stb)
target_include_directories(tenon_command SYSTEM PRIVATE ${TENON_EXIF_INCLUDE_DIR})
target_link_libraries(tenon_command PRIVATE tenon ${TENON_EXIF_LIBRARY})
set_target_properties(tenon_command PROPERTIES
  OUTPUT_NAME tenon
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Optimizing CLI11 and nlohmann/json would triple the time that these take to build, for no gain.
set_source_files_properties(main.cpp json_reports.cpp PROPERTIES COMPILE_OPTIONS -O0)

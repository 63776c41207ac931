add_executable(ExecuteNetwork main.cpp options.cpp result_files.cpp text_tensor.cpp)
tenon_configure_target(ExecuteNetwork)
tenon_use_headers(ExecuteNetwork PRIVATE cli11 fmt)
target_link_libraries(ExecuteNetwork PRIVATE Tenon::armnn tenon_command_output)
set_target_properties(ExecuteNetwork PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Optimizing CLI11 takes a long time, for no gain.
set_source_files_properties(options.cpp PROPERTIES COMPILE_OPTIONS -O0)

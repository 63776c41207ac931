add_custom_target(fuzzers)

# tenon_add_fuzzer(NAME SOURCE...) makes fuzz_NAME. scripts/fuzz runs them.
function(tenon_add_fuzzer name)
  add_executable(fuzz_${name} ${name}.cpp memory_cap.cpp ${ARGN})
  tenon_configure_target(fuzz_${name})
  target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(fuzz_${name} PRIVATE tenon_objects)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_dependencies(fuzzers fuzz_${name})
endfunction()

tenon_add_fuzzer(cache)
tenon_add_fuzzer(flat model_trial.cpp)
tenon_add_fuzzer(onnx model_trial.cpp)

set(readers inputs/conversion.cpp inputs/exif.cpp inputs/labels.cpp inputs/npy.cpp inputs/wav.cpp
  reports/text.cpp)
list(TRANSFORM readers PREPEND ${PROJECT_SOURCE_DIR}/cli/)
tenon_add_fuzzer(inputs ${readers})
target_include_directories(fuzz_inputs PRIVATE ${PROJECT_SOURCE_DIR}/cli)

target_sources(tenon_api_tests PRIVATE context_test.cpp engine_test.cpp models.cpp)
tenon_use_headers(tenon_api_tests PRIVATE protozero flatbuffers)
set_source_files_properties(engine_test.cpp TARGET_DIRECTORY tenon_api_tests PROPERTIES
  COMPILE_DEFINITIONS TENON_DIGITS_MODEL="${PROJECT_SOURCE_DIR}/examples/digits/model.onnx")

# Built here too, so that the warnings and the lint cover them.
foreach(language c cpp)
  add_subdirectory(${PROJECT_SOURCE_DIR}/examples/${language} example_${language})
  tenon_configure_target(classify_${language})
  add_test(NAME classify_${language}
    COMMAND classify_${language} ${PROJECT_SOURCE_DIR}/examples/digits/model.onnx)
  set_tests_properties(classify_${language} PROPERTIES PASS_REGULAR_EXPRESSION "^digit 7,[^\n]*\n$")
endforeach()

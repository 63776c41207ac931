# The tests of Arm NN's API itself, which is promised to C++17.
add_executable(tenon_armnn_tests api_test.cpp)
tenon_configure_test(tenon_armnn_tests)
set_target_properties(tenon_armnn_tests PROPERTIES CXX_STANDARD 17)
target_link_libraries(tenon_armnn_tests PRIVATE Tenon::armnn GTest::gmock)
target_compile_definitions(tenon_armnn_tests PRIVATE
  DIGITS_MODEL="${PROJECT_SOURCE_DIR}/examples/digits/model.onnx")

include(api.cmake)

# One program, compiled against Tenon and against Arm NN 20.08. check_armnn.py compares the two.
function(tenon_add_layer_cases target)
  add_executable(${target} EXCLUDE_FROM_ALL
    layer_cases.cpp neural_cases.cpp recurrent_cases.cpp tensor_cases.cpp)
  tenon_configure_target(${target})
  set_target_properties(${target} PROPERTIES CXX_STANDARD 17)
  # Much of what 20.08 shares with 24.02 is deprecated there.
  target_compile_options(${target} PRIVATE -O0 -Wno-deprecated-declarations)
  target_link_libraries(${target} PRIVATE ${ARGN})
endfunction()

tenon_add_layer_cases(layer_cases_tenon Tenon::armnn)

find_library(TENON_ARMNN_LIBRARY armnn)
find_library(TENON_ARMNN_SERIALIZER armnnSerializer)
find_library(TENON_ARMNN_TFLITE_PARSER armnnTfLiteParser)
if(TENON_ARMNN_LIBRARY AND TENON_ARMNN_SERIALIZER AND TENON_ARMNN_TFLITE_PARSER)
  tenon_add_layer_cases(layer_cases_arm
    ${TENON_ARMNN_LIBRARY} ${TENON_ARMNN_SERIALIZER} ${TENON_ARMNN_TFLITE_PARSER})
endif()

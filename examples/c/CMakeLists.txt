# A C program that uses an installed Tenon:
#   cmake -S examples/c -B build/c -DCMAKE_PREFIX_PATH=<prefix>
#   cmake --build build/c
#   build/c/classify_c examples/digits/model.onnx
cmake_minimum_required(VERSION 3.22)
project(TenonExampleC LANGUAGES C)

if(NOT TARGET Tenon::tenon)
  find_package(Tenon 0.1 REQUIRED)
endif()

add_executable(classify_c classify.c)
set_target_properties(classify_c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(classify_c PRIVATE Tenon::tenon)

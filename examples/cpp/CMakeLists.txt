# A C++ program that uses an installed Tenon:
#   cmake -S examples/cpp -B build/cpp -DCMAKE_PREFIX_PATH=<prefix>
#   cmake --build build/cpp
#   build/cpp/classify_cpp examples/digits/model.onnx
cmake_minimum_required(VERSION 3.22)
project(TenonExampleCpp LANGUAGES CXX)

if(NOT TARGET Tenon::tenon)
  find_package(Tenon 0.1 REQUIRED)
endif()

add_executable(classify_cpp classify.cpp)
target_link_libraries(classify_cpp PRIVATE Tenon::tenon)

# A project in C alone that has Tenon's source as a subdirectory.
cmake_minimum_required(VERSION 3.22)
project(Embedding LANGUAGES C)

add_subdirectory(../../.. tenon)
add_executable(classify_c ../../../examples/c/classify.c)
target_link_libraries(classify_c PRIVATE Tenon::tenon)

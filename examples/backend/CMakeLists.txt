# An out-of-tree back end. Build it against an installed Tenon:
#   cmake -S examples/backend -B build/example -DCMAKE_PREFIX_PATH=<prefix>
cmake_minimum_required(VERSION 3.22)
project(TenonExampleBackend LANGUAGES CXX)

if(NOT TARGET Tenon::tenon)
  find_package(Tenon REQUIRED)
endif()

# The file's name gives the back end's id: libtenon_backend_example.so is "example".
add_library(tenon_backend_example MODULE backend.cpp)
target_link_libraries(tenon_backend_example PRIVATE Tenon::tenon)

# Tenon finds the plug-ins in this folder of its installation.
if(PROJECT_IS_TOP_LEVEL)
  install(TARGETS tenon_backend_example LIBRARY DESTINATION ${Tenon_BACKEND_DIR})
endif()

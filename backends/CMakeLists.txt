target_sources(tenon_objects PRIVATE builtin.cpp)
add_subdirectory(reference)
add_subdirectory(cpu)

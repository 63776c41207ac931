add_subdirectory(reference)
add_subdirectory(cpu)

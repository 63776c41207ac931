# Each folder depends only on those before it.
add_subdirectory(base)
add_subdirectory(graph)
add_subdirectory(ops)
add_subdirectory(formats)
add_subdirectory(passes)
add_subdirectory(sdk)
add_subdirectory(runtime)
add_subdirectory(c_api)

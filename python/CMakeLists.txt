find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
if(NOT nanobind_DIR)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(tenon_python NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE
  src/arrays.cpp
  src/context.cpp
  src/engine.cpp
  src/module.cpp
  src/network.cpp
  src/operators.cpp
  src/options.cpp
  src/output_arrays.cpp
  src/reports.cpp
  src/session.cpp)
tenon_configure_target(tenon_python)
target_link_libraries(tenon_python PRIVATE tenon Python::NumPy)

# The build folder gets the package too, so that PYTHONPATH=<build>/python imports it.
set(package ${CMAKE_CURRENT_BINARY_DIR}/tenon)
set_target_properties(tenon_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tenon tenon/*)
list(REMOVE_ITEM sources __pycache__)
file(MAKE_DIRECTORY ${package})
foreach(source IN LISTS sources)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tenon/${source} ${package}/${source} SYMBOLIC)
endforeach()

set(generated ${package}/ops.py ${package}/_options.py ${package}/_reports.py)
file(GLOB mirrored CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/include/tenon/ops/*.h ${PROJECT_SOURCE_DIR}/include/tenon/*.h)
add_custom_command(OUTPUT ${generated}
  COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/generate_modules.py ${package}
  DEPENDS generate_modules.py ${mirrored}
  VERBATIM)
target_sources(tenon_python PRIVATE ${generated})

if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  nanobind_add_module(tenon_bench NB_STATIC NB_SUPPRESS_WARNINGS NOMINSIZE
    ${PROJECT_SOURCE_DIR}/bench/measures/native_calls.cpp)
  tenon_configure_target(tenon_bench)
  target_link_libraries(tenon_bench PRIVATE tenon)
  set_target_properties(tenon_bench PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
endif()

if(SKBUILD)
  # The module, the command and plug-ins share the package's own copy of the library. A wheel cannot
  # hold links, so the one file has the name that they ask for.
  set_target_properties(tenon_python PROPERTIES INSTALL_RPATH $ORIGIN/lib)
  set_target_properties(tenon_command PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
  install(TARGETS tenon_python LIBRARY DESTINATION tenon COMPONENT wheel)
  install(FILES ${generated} DESTINATION tenon COMPONENT wheel)
  install(TARGETS tenon_command RUNTIME DESTINATION tenon/bin COMPONENT wheel)
  install(PROGRAMS $<TARGET_FILE:tenon> RENAME $<TARGET_SONAME_FILE_NAME:tenon>
    DESTINATION tenon/lib COMPONENT wheel)
  if(TENON_GPU_BACKENDS)
    install(TARGETS ${TENON_GPU_BACKENDS} DESTINATION tenon/lib/tenon-backends COMPONENT wheel)
  endif()
endif()

# The library that applications link, made from tenon_objects.

# Declaring BUILD_SHARED_LIBS as an option would change the libraries of an enclosing project.
if(BUILD_SHARED_LIBS OR NOT DEFINED BUILD_SHARED_LIBS)
  set(TENON_LIBRARY_TYPE SHARED)
elseif(TENON_BUILD_TESTS)
  message(FATAL_ERROR "The tests load plug-ins, which need BUILD_SHARED_LIBS=ON.")
else()
  set(TENON_LIBRARY_TYPE STATIC)
endif()

add_library(tenon ${TENON_LIBRARY_TYPE} $<TARGET_OBJECTS:tenon_objects>)
add_library(Tenon::tenon ALIAS tenon)
tenon_configure_target(tenon)
target_include_directories(tenon PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
# A project that has not enabled C++ cannot be asked for one of its standards.
target_compile_features(tenon INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_20>)
target_link_libraries(tenon PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# The cache of packed weights tells builds apart by this.
target_link_options(tenon PRIVATE LINKER:--build-id)

# What the C++ compiler links and the C compiler does not.
set(TENON_CXX_RUNTIME ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(FILTER TENON_CXX_RUNTIME INCLUDE REGEX "^(stdc\\+\\+|c\\+\\+|c\\+\\+abi|m)$")
list(REMOVE_DUPLICATES TENON_CXX_RUNTIME)

if(TENON_LIBRARY_TYPE STREQUAL SHARED)
  # The soname follows the C ABI, which is stable. The C++ symbols have versions of their own.
  set_target_properties(tenon PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
  set(version_script ${PROJECT_BINARY_DIR}/tenon.map)
  configure_file(${CMAKE_CURRENT_LIST_DIR}/tenon.map.in ${version_script} @ONLY)
  target_link_options(tenon PRIVATE "LINKER:--version-script=${version_script}"
    LINKER:-Bsymbolic-functions)
  set_property(TARGET tenon APPEND PROPERTY LINK_DEPENDS ${version_script})
else()
  foreach(library IN LISTS TENON_CXX_RUNTIME)
    target_link_libraries(tenon INTERFACE $<$<LINK_LANGUAGE:C>:${library}>)
  endforeach()
endif()

# What `cmake --install` installs. Every path in it is relative, so the prefix can be moved.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(TENON_BACKEND_DESTINATION ${CMAKE_INSTALL_LIBDIR}/tenon-backends)
set(package_destination ${CMAKE_INSTALL_LIBDIR}/cmake/Tenon)

install(TARGETS tenon EXPORT TenonTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/tenon TYPE INCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE
  DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/tenon RENAME copyright)
if(TENON_LIBRARY_TYPE STREQUAL SHARED)
  install(DIRECTORY DESTINATION ${TENON_BACKEND_DESTINATION})
endif()
if(TENON_GPU_BACKENDS)
  install(TARGETS ${TENON_GPU_BACKENDS} DESTINATION ${TENON_BACKEND_DESTINATION})
endif()

if(TENON_BUILD_CLI)
  if(TENON_LIBRARY_TYPE STREQUAL SHARED)
    file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_property(TARGET tenon_command APPEND PROPERTY INSTALL_RPATH $ORIGIN/${bin_to_lib})
  endif()
  install(TARGETS tenon_command)
endif()

if(TENON_BUILD_ARMNN)
  # A folder of their own keeps these headers from replacing those of an installed Arm NN.
  set(armnn_headers ${CMAKE_INSTALL_INCLUDEDIR}/tenon-armnn)
  install(TARGETS tenon_armnn EXPORT TenonTargets INCLUDES DESTINATION ${armnn_headers})
  install(DIRECTORY ${PROJECT_SOURCE_DIR}/compat/armnn/include/ DESTINATION ${armnn_headers})
  if(TENON_BUILD_CLI)
    set_property(TARGET ExecuteNetwork APPEND PROPERTY INSTALL_RPATH $ORIGIN/${bin_to_lib})
    install(TARGETS ExecuteNetwork)
  endif()
endif()

# find_package(Tenon)
install(EXPORT TenonTargets NAMESPACE Tenon:: DESTINATION ${package_destination})
configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/TenonConfig.cmake.in TenonConfig.cmake
  INSTALL_DESTINATION ${package_destination}
  PATH_VARS TENON_BACKEND_DESTINATION
  NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(TenonConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES
  ${PROJECT_BINARY_DIR}/TenonConfig.cmake
  ${PROJECT_BINARY_DIR}/TenonConfigVersion.cmake
  DESTINATION ${package_destination})

# pkg-config
file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(private_libraries ${TENON_CXX_RUNTIME} ${CMAKE_DL_LIBS})
list(TRANSFORM private_libraries PREPEND -l)
list(JOIN private_libraries " " private_libraries)
configure_file(${CMAKE_CURRENT_LIST_DIR}/tenon.pc.in tenon.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tenon.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

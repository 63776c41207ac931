# The compiler settings that every target of Tenon's has.

find_program(TENON_CCACHE ccache)
if(PROJECT_IS_TOP_LEVEL AND TENON_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With paths relative to the source folder, every checkout shares one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER
    env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_ctime,include_file_mtime ${TENON_CCACHE})
endif()

function(tenon_configure_target target)
  set_target_properties(${target} PROPERTIES
    CXX_STANDARD 20
    CXX_STANDARD_REQUIRED ON
    CXX_EXTENSIONS OFF
    CXX_SCAN_FOR_MODULES OFF
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    POSITION_INDEPENDENT_CODE ON)
  # Results must not depend on where the compiler chooses to fuse a multiply and an add.
  target_compile_options(${target} PRIVATE
    -ffp-contract=off -Wall -Wextra -Wpedantic -Wshadow
    $<$<COMPILE_LANGUAGE:CXX>:-Wnon-virtual-dtor -Woverloaded-virtual>)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # g++ 12 reports overlaps and overruns that cannot happen inside std::string and std::vector.
    target_compile_options(${target} PRIVATE
      -Wno-restrict -Wno-array-bounds -Wno-stringop-overflow -Wno-stringop-overread)
  endif()
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    # ccache would miss on the time in each precompiled header.
    target_compile_options(${target} PRIVATE "SHELL:-Xclang -fno-pch-timestamp")
  endif()
  if(TENON_WARNINGS_AS_ERRORS)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
  if(TENON_SANITIZERS)
    target_compile_options(${target} PRIVATE
      -fsanitize=${TENON_SANITIZERS} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    target_link_options(${target} PRIVATE -fsanitize=${TENON_SANITIZERS})
  endif()
endfunction()

# tenon_precompile_headers(TARGET [HEADER...]): parsing the standard library is half of the time that
# most files take to compile. A file with flags of its own needs SKIP_PRECOMPILE_HEADERS.
function(tenon_precompile_headers target)
  target_precompile_headers(${target} PRIVATE
    <algorithm> <array> <chrono> <cmath> <deque> <filesystem> <functional> <future> <map> <memory>
    <mutex> <numeric> <optional> <set> <span> <string> <unordered_map> <vector> ${ARGN})
endfunction()

# tenon_batch_sources(TARGET): compiles the files of each folder in batches, which parse and
# instantiate their common headers once. Names in a folder's unnamed namespaces must therefore differ.
# A file with flags of its own, or with SKIP_UNITY_BUILD_INCLUSION, stays alone.
function(tenon_batch_sources target)
  set(batch_size 20)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${TENON_BATCH_SOURCES} UNITY_BUILD_MODE GROUP)
  if(TENON_BATCH_SOURCES)
    # They would report one file's names against another's. clang-tidy sees each file alone.
    target_compile_options(${target} PRIVATE
      -Wno-shadow $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  endif()
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE relative)
    cmake_path(GET relative PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder} folder)
    list(APPEND folders ${folder})
    set(same ${folders})
    list(FILTER same INCLUDE REGEX "^${folder}$")
    list(LENGTH same count)
    math(EXPR batch "(${count} - 1) / ${batch_size}")
    set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES
      UNITY_GROUP ${folder}_${batch})
  endforeach()
endfunction()

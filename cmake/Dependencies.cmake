# Third-party libraries. Each is taken from the system if it is there, and otherwise fetched at a
# pinned version. Only headers are used, so Tenon needs none of them at run time.

include(FetchContent)
set(THREADS_PREFER_PTHREAD_FLAG ON)
find_package(Threads REQUIRED)

# Each entry: a header to look for; the repository; its tag; the folder in it that holds the header.
set(TENON_HEADERS_fmt fmt/format.h fmtlib/fmt 9.1.0 include)
set(TENON_HEADERS_protozero protozero/pbf_reader.hpp mapbox/protozero v1.7.1 include)
set(TENON_HEADERS_flatbuffers flatbuffers/flatbuffers.h google/flatbuffers v2.0.8 include)
set(TENON_HEADERS_xxhash xxhash.h Cyan4973/xxHash v0.8.1 .)
set(TENON_HEADERS_cli11 CLI/CLI.hpp CLIUtils/CLI11 v2.1.2 include)
set(TENON_HEADERS_json nlohmann/json.hpp nlohmann/json v3.11.2 include)
set(TENON_HEADERS_stb stb_image.h nothings/stb 8b5f1f37b5b75829fc72d38e7b5d4bcbf8a26d55 .)

# tenon_use_headers(<target> <PRIVATE|PUBLIC> <library>...)
function(tenon_use_headers target scope)
  foreach(library IN LISTS ARGN)
    list(GET TENON_HEADERS_${library} 0 header)
    find_path(TENON_${library}_INCLUDE_DIR ${header} PATH_SUFFIXES ${library})
    set(directory ${TENON_${library}_INCLUDE_DIR})
    if(NOT directory)
      list(GET TENON_HEADERS_${library} 1 repository)
      list(GET TENON_HEADERS_${library} 2 tag)
      list(GET TENON_HEADERS_${library} 3 folder)
      message(STATUS "${header} is not installed: fetching ${repository} ${tag}")
      # A source folder with no CMakeLists.txt keeps the library's own build out of ours.
      FetchContent_Declare(tenon_${library}
        GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${tag} SOURCE_SUBDIR none)
      FetchContent_MakeAvailable(tenon_${library})
      FetchContent_GetProperties(tenon_${library} SOURCE_DIR source)
      set(directory ${source}/${folder})
    endif()
    target_include_directories(${target} SYSTEM ${scope} ${directory})
  endforeach()
endfunction()

# Shortens a clean build with precompiled headers and unity builds, and later builds with ccache.
option(MAYFLY_FAST_BUILD "Use precompiled headers, unity builds, and ccache if it is installed" ON)

if(NOT MAYFLY_FAST_BUILD)
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
endif()

find_program(CCACHE_PROGRAM ccache)
if(MAYFLY_FAST_BUILD AND PROJECT_IS_TOP_LEVEL AND CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Without these two settings, ccache stores nothing that uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros ${CCACHE_PROGRAM})
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)
endif()

# What most source files include, directly or through a header.
set(mayfly_common_headers
    <algorithm> <array> <atomic> <chrono> <condition_variable> <deque> <filesystem> <functional>
    <future> <map> <memory> <mutex> <optional> <set> <span> <stop_token> <string> <thread> <vector>
    <fmt/core.h> <nlohmann/json.hpp> <tl/expected.hpp>)

# Compiles the headers once, with no flags but those that every layer has. A precompiled header
# serves a target that has more definitions, but not one that has fewer.
function(mayfly_add_precompiled_headers)
  set(source ${PROJECT_BINARY_DIR}/precompiled_headers.cpp)
  file(CONFIGURE OUTPUT ${source} CONTENT "")
  add_library(mayfly_precompiled_headers OBJECT ${source})
  target_link_libraries(mayfly_precompiled_headers PRIVATE mayfly_common)
  target_precompile_headers(mayfly_precompiled_headers PRIVATE ${mayfly_common_headers})
endfunction()

function(mayfly_use_precompiled_headers target)
  target_precompile_headers(${target} REUSE_FROM mayfly_precompiled_headers)
endfunction()

# Compiles the target's sources of each folder as one file, so that the templates which they share are
# instantiated and optimised once. Names in anonymous namespaces must differ within a folder.
function(mayfly_use_unity_build target)
  if(NOT MAYFLY_FAST_BUILD)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

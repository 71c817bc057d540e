# The public headers, and what a program that includes them needs.
add_library(mayfly_api INTERFACE)
target_include_directories(mayfly_api INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(mayfly_api INTERFACE cxx_std_20)
target_link_libraries(mayfly_api INTERFACE tl::expected Threads::Threads)
if(MAYFLY_SANITIZE)
  target_compile_options(mayfly_api INTERFACE -fsanitize=${MAYFLY_SANITIZE} -fno-sanitize-recover=all -O0)
  target_link_options(mayfly_api INTERFACE -fsanitize=${MAYFLY_SANITIZE})
endif()

# What every layer may use.
add_library(mayfly_common INTERFACE)
target_link_libraries(mayfly_common INTERFACE mayfly_api ${fmt} nlohmann_json::nlohmann_json)
mayfly_add_precompiled_headers()

# The programs that the library embeds.
add_subdirectory(supervisor)
add_subdirectory(preload)
add_subdirectory(keeper)

# The library's layers, from the bottom up. Each folder's CMakeLists.txt names the ones it uses.
add_library(mayfly STATIC)
add_library(mayfly::mayfly ALIAS mayfly)
foreach(layer IN ITEMS base policy wire scan lint request plan grading audit egress backend sandbox runner)
  add_subdirectory(${layer})
  target_sources(mayfly PRIVATE $<TARGET_OBJECTS:mayfly_${layer}>)
endforeach()
target_link_libraries(mayfly PUBLIC mayfly_api
                      PRIVATE ${fmt} ${spdlog} OpenSSL::Crypto ${yaml} CURL::libcurl
                              LibArchive::LibArchive PkgConfig::seccomp)

if(NOT MAYFLY_PROGRAM)
  return()
endif()

# The layers above the library, from the bottom up. The program and the tests link them.
add_library(mayfly_upper_layers STATIC)
foreach(layer IN ITEMS verify batch service container http compat)
  add_subdirectory(${layer})
  target_sources(mayfly_upper_layers PRIVATE $<TARGET_OBJECTS:mayfly_${layer}>)
endforeach()
target_link_libraries(mayfly_upper_layers PUBLIC mayfly mayfly_common PRIVATE PkgConfig::microhttpd PkgConfig::gnutls)

add_subdirectory(cli)
add_executable(mayfly_program)
target_link_libraries(mayfly_program PRIVATE mayfly_cli mayfly_upper_layers)
set_target_properties(mayfly_program PROPERTIES OUTPUT_NAME mayfly
                                                RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

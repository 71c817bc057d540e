# The unit tests give the same targets their seeds and past findings.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(mayfly_fuzz_targets OBJECT ${sources})
target_include_directories(mayfly_fuzz_targets PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(mayfly_fuzz_targets PRIVATE mayfly_common)
mayfly_use_precompiled_headers(mayfly_fuzz_targets)
mayfly_use_unity_build(mayfly_fuzz_targets)

add_executable(fuzzer EXCLUDE_FROM_ALL main.cpp)
target_link_libraries(fuzzer PRIVATE mayfly_fuzz_targets mayfly_upper_layers)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)

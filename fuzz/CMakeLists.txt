# The unit tests give the same targets their seeds and past findings.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(mayfly_fuzz_targets OBJECT ${sources})
target_include_directories(mayfly_fuzz_targets PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_include_directories(mayfly_fuzz_targets PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(mayfly_fuzz_targets PRIVATE mayfly_common)
mayfly_use_precompiled_headers(mayfly_fuzz_targets)
mayfly_use_unity_build(mayfly_fuzz_targets)

# One target runs on the fake backend, which the unit tests compile for themselves.
file(GLOB fakes CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/fakes/*.cpp)
add_executable(fuzzer EXCLUDE_FROM_ALL main.cpp ${fakes})
target_link_libraries(fuzzer PRIVATE mayfly_fuzz_targets mayfly_upper_layers mayfly_common)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)

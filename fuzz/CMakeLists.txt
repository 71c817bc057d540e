# The unit tests give the same targets their seeds and past findings.
add_library(mayfly_fuzz_targets OBJECT targets.cpp)
target_include_directories(mayfly_fuzz_targets PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(mayfly_fuzz_targets PRIVATE mayfly_server mayfly_runner)

add_executable(fuzzer EXCLUDE_FROM_ALL main.cpp)
target_link_libraries(fuzzer PRIVATE mayfly_fuzz_targets mayfly_server mayfly)
target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)

find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

# Tests with no engine. They may see every layer.
file(GLOB unit_sources CONFIGURE_DEPENDS *.cpp fakes/*.cpp)
add_executable(unit_tests ${unit_sources})
target_include_directories(unit_tests PRIVATE . ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(unit_tests PRIVATE SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}/samples")
target_compile_options(unit_tests PRIVATE -O0)
target_link_libraries(unit_tests PRIVATE mayfly_fuzz_targets mayfly_upper_layers GTest::gmock GTest::gtest_main rapidcheck)
target_precompile_headers(unit_tests PRIVATE ${mayfly_common_headers} <gmock/gmock.h>)
mayfly_use_unity_build(unit_tests)
add_test(NAME unit_tests COMMAND unit_tests)

# integration/test_library.py gives these two an engine. The first sees only the public API.
add_executable(library_tests engine/library_test.cpp)
target_compile_options(library_tests PRIVATE -O0)
target_link_libraries(library_tests PRIVATE mayfly GTest::gtest_main)

add_executable(sandbox_tests engine/sandbox_test.cpp)
target_include_directories(sandbox_tests PRIVATE . ${PROJECT_SOURCE_DIR}/src)
target_compile_options(sandbox_tests PRIVATE -O0)
target_link_libraries(sandbox_tests PRIVATE mayfly mayfly_common GTest::gtest_main)

# Tests of a backend's own interface; test_backends.py and test_scratch.py give them an engine.
add_executable(launch_tests engine/launch_test.cpp engine/spec_test.cpp)
target_include_directories(launch_tests PRIVATE . ${PROJECT_SOURCE_DIR}/src)
target_compile_options(launch_tests PRIVATE -O0)
target_link_libraries(launch_tests PRIVATE mayfly mayfly_common GTest::gtest_main)

# integration/test_lint_differential.py compares this program's output with Compose's.
add_executable(compose_model tools/compose_model.cpp)
target_include_directories(compose_model PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(compose_model PRIVATE -O0)
target_link_libraries(compose_model PRIVATE mayfly mayfly_common)

# bench/tools.py builds and runs this.
add_executable(tool_calls EXCLUDE_FROM_ALL tool_calls.cpp)
target_link_libraries(tool_calls PRIVATE mayfly::mayfly)

foreach(example hello threads)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE mayfly::mayfly)
endforeach()

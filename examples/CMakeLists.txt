# On its own, against an installed mayfly: cmake -S examples -B build && cmake --build build
cmake_minimum_required(VERSION 3.22)
if(NOT TARGET mayfly::mayfly)
  project(mayfly_examples LANGUAGES CXX)
  find_package(mayfly 0.1 REQUIRED)
endif()

foreach(example hello threads)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE mayfly::mayfly)
endforeach()

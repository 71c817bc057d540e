# It links no library, so that it loads with any image's C library.
add_library(mayfly_preload MODULE buffer.cpp calls.cpp template.cpp)
target_include_directories(mayfly_preload PRIVATE ..)
target_compile_features(mayfly_preload PRIVATE cxx_std_20)
target_compile_options(mayfly_preload PRIVATE -O2 -fno-exceptions -fno-rtti -fno-sanitize=all
                                              -fno-stack-protector -fvisibility=hidden
                                              -U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  target_compile_options(mayfly_preload PRIVATE -mno-outline-atomics)
endif()
target_link_options(mayfly_preload PRIVATE -nostdlib -s -fno-sanitize=all -Wl,-z,noseparate-code)

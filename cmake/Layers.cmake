# mayfly_layer([USES layer...] [LINKS library...]) builds the current folder of src/ as the object
# library mayfly_FOLDER.
#
# A layer can include only its own headers, the public API and the headers of the layers that it
# names. This is not transitive: using `audit` does not bring in what `audit` uses. A layer can name
# only layers that src/CMakeLists.txt adds before it, so there are no cycles.
function(mayfly_layer)
  cmake_parse_arguments(PARSE_ARGV 0 layer "" "" "USES;LINKS")
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(mayfly_${name} OBJECT ${sources})
  target_link_libraries(mayfly_${name} PRIVATE mayfly_common ${layer_LINKS})
  mayfly_use_precompiled_headers(mayfly_${name})
  mayfly_use_unity_build(mayfly_${name})

  # The folder layers/NAME holds only a link to src/NAME, so it makes that one layer visible.
  set(views ${PROJECT_BINARY_DIR}/layers)
  file(MAKE_DIRECTORY ${views}/${name})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${views}/${name}/${name} SYMBOLIC)
  foreach(visible IN LISTS name layer_USES)
    if(NOT TARGET mayfly_${visible})
      message(FATAL_ERROR "The layer ${name} uses ${visible}, which is not below it.")
    endif()
    target_include_directories(mayfly_${name} PRIVATE ${views}/${visible})
  endforeach()
endfunction()

# mayfly_static_program() builds the current folder and wire/ as a small static program, the target
# mayfly_FOLDER. Such a program may also use those headers of base/ that need no library.
function(mayfly_static_program)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp ../wire/*.cpp)
  add_executable(mayfly_${name} ${sources})
  set_target_properties(mayfly_${name} PROPERTIES OUTPUT_NAME ${name})
  target_include_directories(mayfly_${name} PRIVATE ..)
  target_compile_options(mayfly_${name} PRIVATE -Os -fno-exceptions -fno-rtti -fno-sanitize=all
                                                -ffunction-sections -fdata-sections)
  target_link_options(mayfly_${name} PRIVATE -static -s -fno-sanitize=all -Wl,--gc-sections)
endfunction()

# mayfly_embed(TARGET FUNCTION name=path...) adds `EmbeddedFiles FUNCTION()` to the target.
function(mayfly_embed target function)
  set(source ${PROJECT_BINARY_DIR}/embedded/${function}.cpp)
  list(TRANSFORM ARGN REPLACE "^[^=]*=" "" OUTPUT_VARIABLE paths)
  add_custom_command(
    OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} -DFUNCTION=${function} "-DFILES=${ARGN}" -DOUTPUT=${source}
            -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
    DEPENDS ${paths} ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
    VERBATIM)
  target_sources(${target} PRIVATE ${source})
endfunction()

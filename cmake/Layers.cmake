# mayfly_layer(NAME [USES layer...] [LINKS library...]) builds src/NAME as the target mayfly_NAME.
# Its include path shows only that folder and those of the layers that it uses, so including
# anything else fails to compile.
function(mayfly_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;LINKS")
  set(folder ${PROJECT_SOURCE_DIR}/src/${name})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${folder} ${view}/${name} SYMBOLIC)
  list(TRANSFORM layer_USES PREPEND mayfly_)
  add_library(mayfly_${name} OBJECT ${sources})
  target_include_directories(mayfly_${name} PUBLIC ${view})
  target_link_libraries(mayfly_${name} PUBLIC mayfly_api ${layer_USES} ${layer_LINKS})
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

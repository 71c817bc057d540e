mayfly_layer(USES base plan policy wire
             LINKS CURL::libcurl LibArchive::LibArchive PkgConfig::seccomp)
target_include_directories(mayfly_backend SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
target_compile_definitions(mayfly_backend PRIVATE MAYFLY_ARCHITECTURE="${CMAKE_SYSTEM_PROCESSOR}")

set(supervisor_folder ${PROJECT_SOURCE_DIR}/src/supervisor)
file(GLOB_RECURSE bootstrap CONFIGURE_DEPENDS RELATIVE ${supervisor_folder} ${supervisor_folder}/*.py
     ${supervisor_folder}/*.js ${supervisor_folder}/*.sh)
list(TRANSFORM bootstrap REPLACE ".+" "\\0=${supervisor_folder}/\\0")
mayfly_embed(mayfly_backend guest_files supervisor=$<TARGET_FILE:mayfly_supervisor>
             preload.so=$<TARGET_FILE:mayfly_preload> ${bootstrap})
mayfly_embed(mayfly_backend keeper_files keeper=$<TARGET_FILE:mayfly_keeper>)
mayfly_embed(mayfly_backend build_files
             compile_bytecode=${CMAKE_CURRENT_SOURCE_DIR}/docker/compile_bytecode.py)

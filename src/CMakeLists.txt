add_library(mayfly_api INTERFACE)
target_include_directories(mayfly_api INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_compile_features(mayfly_api INTERFACE cxx_std_20)
target_link_libraries(mayfly_api INTERFACE tl::expected Threads::Threads)
if(MAYFLY_SANITIZE)
  target_compile_options(mayfly_api INTERFACE -fsanitize=${MAYFLY_SANITIZE} -fno-sanitize-recover=all)
  target_link_options(mayfly_api INTERFACE -fsanitize=${MAYFLY_SANITIZE})
endif()

# The supervisor is static so that it runs in any image. It uses wire/, and two headers of base/.
file(GLOB supervisor_sources CONFIGURE_DEPENDS guest/*.cpp wire/*.cpp)
add_executable(mayfly_supervisor ${supervisor_sources})
target_include_directories(mayfly_supervisor PRIVATE .)
target_compile_options(mayfly_supervisor PRIVATE -Os -fno-exceptions -fno-rtti -fno-sanitize=all
                                                 -ffunction-sections -fdata-sections)
target_link_options(mayfly_supervisor PRIVATE -static -s -fno-sanitize=all -Wl,--gc-sections)
set_target_properties(mayfly_supervisor PROPERTIES OUTPUT_NAME supervisor)

mayfly_layer(base LINKS fmt::fmt spdlog::spdlog nlohmann_json::nlohmann_json OpenSSL::Crypto)
mayfly_layer(policy USES base LINKS $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)
mayfly_layer(lint USES policy)
mayfly_layer(scan USES policy)
mayfly_layer(wire)
mayfly_layer(request USES policy wire)
mayfly_layer(backend USES policy wire LINKS CURL::libcurl)
mayfly_layer(audit USES request)
mayfly_layer(runner USES audit backend scan)
mayfly_layer(verify USES policy)
mayfly_layer(server USES audit LINKS PkgConfig::microhttpd)
mayfly_layer(cli USES runner server lint verify LINKS CLI11::CLI11)

set(policies default strict)
list(TRANSFORM policies REPLACE ".+" "\\0.yaml=${PROJECT_SOURCE_DIR}/policies/\\0.yaml")
mayfly_embed(mayfly_policy shipped_policy_files ${policies})
mayfly_embed(mayfly_backend guest_files supervisor=$<TARGET_FILE:mayfly_supervisor>
             python/sitecustomize.py=${CMAKE_CURRENT_SOURCE_DIR}/guest/python/sitecustomize.py)
mayfly_embed(mayfly_verify verify_files probes=${CMAKE_CURRENT_SOURCE_DIR}/verify/guest_probes.py)
mayfly_embed(mayfly_server server_files openapi.json=${CMAKE_CURRENT_SOURCE_DIR}/server/openapi.json)
target_compile_definitions(mayfly_backend PRIVATE MAYFLY_ARCHITECTURE="${CMAKE_SYSTEM_PROCESSOR}")
foreach(layer cli lint)
  target_compile_definitions(mayfly_${layer} PRIVATE MAYFLY_VERSION="${PROJECT_VERSION}")
endforeach()

add_library(mayfly STATIC)
add_library(mayfly::mayfly ALIAS mayfly)
target_link_libraries(mayfly PUBLIC mayfly_api
                      PRIVATE mayfly_base mayfly_policy mayfly_wire mayfly_request mayfly_backend
                              mayfly_audit mayfly_lint mayfly_scan mayfly_runner)

add_executable(mayfly_program)
target_link_libraries(mayfly_program PRIVATE mayfly_cli mayfly_server mayfly_verify mayfly)
set_target_properties(mayfly_program PROPERTIES OUTPUT_NAME mayfly RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

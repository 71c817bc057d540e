mayfly_layer(USES audit base policy request LINKS PkgConfig::microhttpd)
mayfly_embed(mayfly_server server_files openapi.json=${CMAKE_CURRENT_SOURCE_DIR}/openapi.json
             playground.html=${CMAKE_CURRENT_SOURCE_DIR}/playground.html)
target_compile_definitions(mayfly_server PRIVATE MAYFLY_VERSION="${PROJECT_VERSION}")

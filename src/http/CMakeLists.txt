mayfly_layer(USES base request service wire LINKS PkgConfig::microhttpd)
mayfly_embed(mayfly_http http_files openapi.json=${CMAKE_CURRENT_SOURCE_DIR}/openapi.json
             playground.html=${CMAKE_CURRENT_SOURCE_DIR}/playground.html)

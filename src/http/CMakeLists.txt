mayfly_layer(USES base request service wire LINKS PkgConfig::microhttpd PkgConfig::gnutls)

# Each file is embedded under its own name, without its folder.
file(GLOB pages CONFIGURE_DEPENDS openapi.json playground/*)
list(TRANSFORM pages REPLACE "^.*/([^/]+)$" "\\1=\\0")
mayfly_embed(mayfly_http http_files ${pages})

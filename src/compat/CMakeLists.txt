mayfly_layer(USES base http request service LINKS OpenSSL::Crypto)
target_compile_definitions(mayfly_compat PRIVATE MAYFLY_VERSION="${PROJECT_VERSION}")

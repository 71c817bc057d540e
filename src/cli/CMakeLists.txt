mayfly_layer(USES audit backend base lint plan policy request sandbox scan server verify wire egress
             LINKS CLI11::CLI11 CURL::libcurl)
target_compile_definitions(mayfly_cli PRIVATE MAYFLY_VERSION="${PROJECT_VERSION}")

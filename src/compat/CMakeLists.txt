mayfly_layer(USES base container grading http plan policy request sandbox service wire
             LINKS OpenSSL::Crypto LibArchive::LibArchive)
target_compile_definitions(mayfly_compat PRIVATE MAYFLY_VERSION="${PROJECT_VERSION}")

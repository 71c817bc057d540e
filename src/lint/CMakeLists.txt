mayfly_layer(USES base policy scan)
target_compile_definitions(mayfly_lint PRIVATE MAYFLY_VERSION="${PROJECT_VERSION}")

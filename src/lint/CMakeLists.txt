mayfly_layer(USES base policy)
target_compile_definitions(mayfly_lint PRIVATE MAYFLY_VERSION="${PROJECT_VERSION}")

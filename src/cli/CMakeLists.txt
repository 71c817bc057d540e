mayfly_layer(USES audit backend base batch compat container egress grading http lint plan policy request sandbox scan
                  service verify wire
             LINKS CLI11::CLI11 CURL::libcurl ${spdlog})
target_compile_definitions(mayfly_cli PRIVATE MAYFLY_VERSION="${PROJECT_VERSION}")

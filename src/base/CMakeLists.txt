mayfly_layer(LINKS ${spdlog} OpenSSL::Crypto)
target_include_directories(mayfly_base SYSTEM PRIVATE ${UTFCPP_INCLUDE_DIR})

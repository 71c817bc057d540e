mayfly_layer(LINKS spdlog::spdlog OpenSSL::Crypto)

#pragma once

#include <string>

#include "mayfly/error.hpp"

namespace mayfly::docker {

/// Where an engine listens.
struct Endpoint {
  std::string address;      ///< As a user writes it.
  std::string socket_path;  ///< Empty for TCP.
  std::string url;
  std::string tls_folder;  ///< With ca.pem, cert.pem and key.pem; empty without TLS.
};

/// The given address, or else the engine that the docker command would use, or else quickstart's.
[[nodiscard]] Expected<Endpoint> find_endpoint(const std::string& address);

}  // namespace mayfly::docker

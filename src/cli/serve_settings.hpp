#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "http/server.hpp"
#include "service/service.hpp"

namespace mayfly::cli {

/// The flags of `mayfly serve`, as they were typed.
struct ServeFlags {
  EngineFlags engine;
  std::vector<std::string> policies;
  std::string listen = "127.0.0.1:8470";
  std::vector<std::string> docker_sockets;
  std::string pool = "4";
  std::string queue = "256";
  std::string max_body = "32MiB";
  std::string read_timeout = "5s";
  std::string log_level = "info";
  std::vector<std::string> compat;
  std::vector<std::string> open;
  bool e2b_require_token = false;
  std::string max_sessions = "16";
  std::string session_idle = "5m";
  std::string session_max_age = "1h";
  std::string session_cpu = "10s";
  std::string max_paused = "100";
  std::string paused_max_age = "24h";
  std::optional<std::string> paused_key_size;
  std::optional<std::string> paused_total_size;
  std::optional<std::string> max_running;
  std::optional<std::string> max_memory;
  std::optional<std::string> max_in_flight;
  std::optional<std::string> keys;
  std::optional<std::string> rate;
  std::optional<std::string> key_rate;
  std::optional<std::string> audit;
  std::optional<std::string> node_name;
  std::optional<std::string> config;
  std::optional<std::string> tls_cert;
  std::optional<std::string> tls_key;
};

struct DockerSocketSettings {
  std::string path;
  std::string policy;  ///< The name of one of the server's policies.
};

struct ServeSettings {
  std::vector<Policy> policies;  ///< The first is the default.
  RunnerOptions runner;
  service::ServiceOptions service;
  http::ServerLimits http;
  http::CertificatePtr certificate;  ///< Null for plain HTTP.
  std::vector<std::string> adapters;
  std::vector<std::string> open_adapters;
  bool serves_http = true;
  std::vector<DockerSocketSettings> docker_sockets;
};

/// Checks and converts the flags, and loads the policies and the certificate. Fails with "usage",
/// "invalid_policy" or "invalid_certificate".
[[nodiscard]] Expected<ServeSettings> read_settings(const ServeFlags& flags);

}  // namespace mayfly::cli

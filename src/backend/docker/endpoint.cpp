#include "backend/docker/endpoint.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <filesystem>

#include "base/crypto.hpp"
#include "base/fail.hpp"
#include "base/fd.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace mayfly::docker {
namespace {

constexpr Advice advice{
    "the Docker engine",
    "See whether `docker info` answers, and restart the engine if it hangs. For one that is only "
    "slow, raise --engine-timeout.",
    "Join the socket's group (sudo usermod -aG docker $USER, then log in again) or use sudo. "
    "Either is as good as root.",
    "Start the engine, or point DOCKER_HOST at one that runs."};

constexpr std::string_view unix_scheme = "unix://";
constexpr std::string_view tcp_scheme = "tcp://";

// The folder is empty if the engine speaks no TLS.
Expected<Endpoint> parse_address(const std::string& address, const std::string& tls_folder) {
  if (address.starts_with(unix_scheme) && address != unix_scheme) {
    return Endpoint{.address = address,
                    .socket_path = address.substr(unix_scheme.size()),
                    .url = "http://localhost",
                    .advice = advice};
  }
  std::string host = address;
  if (host.starts_with(tcp_scheme)) host.erase(0, tcp_scheme.size());
  if (host.ends_with('/')) host.pop_back();
  if (!is_word(host, ".-_:[]")) {
    return fail("bad_engine_address",
                fmt::format("cannot use the engine address {}", quote(address)),
                "Write unix:///path/to/docker.sock or tcp://host:port. For ssh://, forward the "
                "socket with ssh -L.");
  }
  const bool uses_tls = !tls_folder.empty();
  const bool has_port = contains(host, ":") && !host.ends_with(']');
  if (!has_port) host += uses_tls ? ":2376" : ":2375";
  return Endpoint{.address = address,
                  .url = (uses_tls ? "https://" : "http://") + host,
                  .tls_folder = tls_folder,
                  .advice = advice};
}

std::string environment_or(const char* name, const std::string& fallback) {
  const std::string value = environment(name);
  return value.empty() ? fallback : value;
}

// Reads one of the docker command's files. A file that is missing or is not JSON reads as null.
Expected<Json> read_settings(const std::string& path) {
  const auto bytes = read_file(path, {mib});
  const auto text = to_utf8(bytes.value_or(""));
  if (!text) {
    return fail("bad_engine_address",
                fmt::format("cannot read {}: {}", printable(path), text.error().message),
                "Save it as UTF-8, or set DOCKER_HOST.");
  }
  Expected<Json> settings = parse_json(*text);
  if (!settings) settings.emplace();
  return settings;
}

Expected<std::string> current_context(const std::string& config_folder) {
  std::string chosen = environment("DOCKER_CONTEXT");
  if (!chosen.empty()) return chosen;
  const auto config = read_settings(config_folder + "/config.json");
  if (!config) return failure(config);
  return text_of(member(*config, "currentContext"));
}

Expected<Endpoint> endpoint_of_context(const std::string& config_folder, const std::string& name) {
  const std::string id = sha256(name);
  const auto meta = read_settings(fmt::format("{}/contexts/meta/{}/meta.json", config_folder, id));
  if (!meta) return failure(meta);
  const std::string host = text_of(member(member(member(*meta, "Endpoints"), "docker"), "Host"));
  if (host.empty()) {
    return fail("bad_engine_address",
                fmt::format("the Docker context {} does not exist", quote(name)),
                "Pick one from `docker context ls`, or set DOCKER_HOST.");
  }
  const std::string tls_folder = fmt::format("{}/contexts/tls/{}/docker", config_folder, id);
  std::error_code ignored;
  const bool uses_tls = std::filesystem::is_directory(tls_folder, ignored);
  return parse_address(host, uses_tls ? tls_folder : "");
}

bool has_listener(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) return false;
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const Fd probe(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (connect(probe.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0) return true;
  // A socket that this user may not open counts, so that the later error is about the rights.
  return errno == EACCES || errno == EAGAIN;
}

Expected<Endpoint> find_usual_socket() {
  std::vector<std::string> paths{"/var/run/docker.sock"};
  const std::string user_folder = environment("XDG_RUNTIME_DIR");
  if (!user_folder.empty()) {
    paths.insert(paths.end(), {user_folder + "/docker.sock", user_folder + "/podman/podman.sock"});
  }
  paths.insert(paths.end(), {"/run/podman/podman.sock", "/run/mayfly/docker.sock"});
  for (const std::string& path : paths) {
    if (has_listener(path)) return parse_address("unix://" + path, "");
  }
  return fail_retryable(
      "engine_unreachable", "no Docker engine answers at " + join(paths),
      "Start Docker, set DOCKER_HOST, or run scripts/quickstart for a private engine.");
}

}  // namespace

Expected<Endpoint> find_endpoint(const std::string& address) {
  const std::string config_folder =
      environment_or("DOCKER_CONFIG", environment("HOME") + "/.docker");
  const std::string host = address.empty() ? environment("DOCKER_HOST") : address;
  if (!host.empty()) {
    const bool uses_tls = !environment("DOCKER_TLS_VERIFY").empty();
    return parse_address(host, uses_tls ? environment_or("DOCKER_CERT_PATH", config_folder) : "");
  }
  const auto context = current_context(config_folder);
  if (!context) return failure(context);
  if (context->empty() || *context == "default") return find_usual_socket();
  return endpoint_of_context(config_folder, *context);
}

}  // namespace mayfly::docker

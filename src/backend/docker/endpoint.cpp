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

Expected<Endpoint> parse_address(const std::string& address, const std::string& tls_folder) {
  if (address.starts_with("unix://") && address.size() > 7) {
    return Endpoint{address, address.substr(7), "http://localhost", "", advice};
  }
  std::string host = address.starts_with("tcp://") ? address.substr(6) : address;
  if (host.ends_with('/')) host.pop_back();
  if (!is_word(host, ".-_:[]")) {
    return fail("bad_engine_address",
                fmt::format("cannot use the engine address {}", quote(address)),
                "Write unix:///path/to/docker.sock or tcp://host:port. For ssh://, forward the "
                "socket with ssh -L.");
  }
  if (!contains(host, ":") || host.ends_with(']')) host += tls_folder.empty() ? ":2375" : ":2376";
  return Endpoint{address, "", (tls_folder.empty() ? "http://" : "https://") + host, tls_folder,
                  advice};
}

Json read_json(const std::string& path) {
  const auto bytes = read_file(path, {mib});
  return bytes ? parse_json(decode_text(*bytes)).value_or(Json()) : Json();
}

Expected<Endpoint> from_context(const std::string& config, const std::string& name) {
  const std::string id = sha256(name);
  const Json meta = read_json(fmt::format("{}/contexts/meta/{}/meta.json", config, id));
  const std::string host = text_of(member(member(member(meta, "Endpoints"), "docker"), "Host"));
  if (host.empty()) {
    return fail("bad_engine_address",
                fmt::format("the Docker context {} does not exist", quote(name)),
                "Pick one from `docker context ls`, or set DOCKER_HOST.");
  }
  const std::string tls = fmt::format("{}/contexts/tls/{}/docker", config, id);
  std::error_code ignored;
  return parse_address(host, std::filesystem::is_directory(tls, ignored) ? tls : "");
}

// A socket that we may not open counts, so that the error is about the rights.
bool has_listener(const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const Fd probe(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  std::error_code ignored;
  return std::filesystem::exists(path, ignored) &&
         (connect(probe.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0 ||
          errno == EACCES || errno == EAGAIN);
}

}  // namespace

Expected<Endpoint> find_endpoint(const std::string& address) {
  const auto or_else = [](const char* name, const std::string& fallback) {
    const std::string value = environment(name);
    return value.empty() ? fallback : value;
  };
  const std::string config = or_else("DOCKER_CONFIG", environment("HOME") + "/.docker");
  if (const std::string host = address.empty() ? environment("DOCKER_HOST") : address;
      !host.empty()) {
    const bool tls = !environment("DOCKER_TLS_VERIFY").empty();
    return parse_address(host, tls ? or_else("DOCKER_CERT_PATH", config) : "");
  }
  const std::string context = or_else(
      "DOCKER_CONTEXT", text_of(member(read_json(config + "/config.json"), "currentContext")));
  if (!context.empty() && context != "default") return from_context(config, context);

  std::vector<std::string> paths{"/var/run/docker.sock"};
  if (const std::string user = environment("XDG_RUNTIME_DIR"); !user.empty()) {
    paths.insert(paths.end(), {user + "/docker.sock", user + "/podman/podman.sock"});
  }
  paths.insert(paths.end(), {"/run/podman/podman.sock", "/run/mayfly/docker.sock"});
  for (const std::string& path : paths) {
    if (has_listener(path)) return parse_address("unix://" + path, "");
  }
  return fail_for_now(
      "engine_unreachable", "no Docker engine answers at " + join(paths),
      "Start Docker, set DOCKER_HOST, or run scripts/quickstart for a private engine.");
}

}  // namespace mayfly::docker

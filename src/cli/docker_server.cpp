#include "cli/docker_server.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <utility>

#include "backend/docker/endpoint.hpp"
#include "base/fail.hpp"
#include "base/text.hpp"
#include "compat/docker/routes.hpp"

namespace mayfly::cli {
namespace {

// After a run's end, its client has this long to fetch the exit code and the log.
constexpr Millis time_to_fetch_results = 500ms;

}  // namespace

Expected<std::unique_ptr<http::UnixListener>> DockerServer::listen(const std::string& path) {
  auto listener = http::UnixListener::listen(path);
  if (!listener) return listener;
  const auto engine = docker::find_endpoint("");
  std::error_code ignored;
  if (!engine || !std::filesystem::equivalent(engine->socket_path, path, ignored)) return listener;
  return fail("usage",
              fmt::format("the server would use its own socket {} as its engine", quote(path)),
              "Set DOCKER_HOST to this socket only for the app. For the server, unset it, or point "
              "it at the real engine.");
}

DockerServer::DockerServer(std::unique_ptr<http::UnixListener> listener, service::Service& service,
                           const std::string& policy, const http::ServerLimits& limits)
    : listener_(std::move(listener)),
      engine_(service, policy),
      handler_(compat::docker::make_handler(engine_)),
      server_(listener_->take_socket(), *handler_, compat::docker::limits_for_socket(limits)) {}

// The server's threads may be waiting for containers, so those go first.
DockerServer::~DockerServer() { engine_.close(); }

void DockerServer::drain(const std::stop_token& stop) {
  const bool has_waited = engine_.drain(stop);
  if (has_waited) sleep_for(time_to_fetch_results, stop);
  engine_.close();
  while (server_.in_flight() > 0 && !stop.stop_requested()) sleep_for(20ms, stop);
}

}  // namespace mayfly::cli

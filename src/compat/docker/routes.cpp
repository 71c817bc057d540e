#include "compat/docker/routes.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

#include <map>
#include <optional>
#include <utility>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "compat/docker/call.hpp"
#include "compat/docker/views.hpp"

namespace mayfly::compat::docker {
namespace {

Expected<container::Peer> peer_of(int socket) {
  const auto unknown = [] {
    return fail("forbidden", "cannot tell who is calling: " + errno_text(errno),
                "Connect to the Unix socket itself.");
  };
  ucred credentials{};
  socklen_t size = sizeof credentials;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0) return unknown();
  container::Peer peer{.uid = credentials.uid, .gid = credentials.gid};
  // The first call only finds out the size.
  size = 0;
  getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, nullptr, &size);
  peer.groups.resize(size / sizeof(gid_t));
  if (size > 0 && getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, peer.groups.data(), &size) != 0) {
    return unknown();
  }
  return peer;
}

// Every version of the API is answered alike.
std::string_view without_version(std::string_view path) {
  if (!path.starts_with("/v1.")) return path;
  const std::size_t end = path.find_first_not_of("0123456789", 4);
  return end != std::string_view::npos && path[end] == '/' ? path.substr(end) : path;
}

// Gives the reference in the path, or nothing if the path does not fit the pattern.
std::optional<std::string> match(std::string_view pattern, std::string_view path) {
  const std::size_t gap = pattern.find("{}");
  if (gap == std::string_view::npos) {
    return pattern == path ? std::optional<std::string>("") : std::nullopt;
  }
  const std::string_view start = pattern.substr(0, gap);
  const std::string_view end = pattern.substr(gap + 2);
  if (!path.starts_with(start)) return std::nullopt;
  path.remove_prefix(start.size());
  if (!path.ends_with(end) || path.size() == end.size()) return std::nullopt;
  path.remove_suffix(end.size());
  // Only an image's name has slashes.
  if (contains(path, "/") && start != "/images/") return std::nullopt;
  return std::string(path);
}

unsigned docker_status(const Error& error) {
  static const std::map<std::string, unsigned> statuses{
      {"program_missing", 400}, {"program_denied", 400}, {"no_such_container", 404},
      {"no_such_exec", 404},    {"no_such_image", 404},  {"image_missing", 404},
      {"conflict", 409},        {"too_many_execs", 429}, {"too_many_containers", 429},
      {"too_many_streams", 429}};
  const auto known = statuses.find(error.code);
  return known == statuses.end() ? http::status_for(error) : known->second;
}

// Clients show only the message, so the fix is a part of it.
http::Response docker_error(const Error& error) {
  const std::string message = error_text(error);
  return http::json_reply({{"message", message}}, docker_status(error));
}

class SocketHandler : public http::Handler {
 public:
  explicit SocketHandler(container::Engine& engine) : engine_(engine) {
    for (const Routes& group : {system_routes(), image_routes(), container_routes(),
                                stream_routes(), exec_routes(), archive_routes()}) {
      routes_.insert(routes_.end(), group.begin(), group.end());
    }
  }

  Expected<Answer> route(http::Exchange& exchange) override {
    exchange.refusal = docker_error;
    auto peer = peer_of(exchange.socket);
    if (!peer) return failure(peer);
    exchange.caller = engine_.service().caller_for(container::key_of(*peer), exchange.hung_up);

    const std::string_view path = without_version(exchange.path);
    for (const Route& route : routes_) {
      if (route.method != exchange.method) continue;
      const std::optional<std::string> reference = match(route.pattern, path);
      if (!reference) continue;
      return [this, &route, call = Call{engine_, exchange, *peer, *reference}](
                 http::Exchange& /*exchange*/) mutable { return answer(route, call); };
    }
    // This refusal is an ordinary reply, which a client can read after it has sent its body.
    return [this](http::Exchange& unknown) { return refuse(unknown, no_such_route(unknown)); };
  }

  http::Response refuse(http::Exchange& exchange, const Error& error) override {
    http::Response response = docker_error(error);
    // Clients ask for what may not exist as a matter of course, so that is no refusal.
    if (!exchange.caller) {
      engine_.service().count_unauthenticated(error);
    } else if (response.status != 404) {
      engine_.service().record_failure(*exchange.caller, error);
    }
    return with_version(std::move(response));
  }

 private:
  http::Response answer(const Route& route, Call& call) {
    auto response = route.answer(call);
    if (!response) return refuse(call.exchange, response.error());
    return with_version(std::move(*response));
  }

  static http::Response with_version(http::Response response) {
    response.headers["Api-Version"] = api_version;
    response.headers["Ostype"] = "linux";
    response.headers["Docker-Experimental"] = "false";
    return response;
  }

  static Error no_such_route(const http::Exchange& exchange) {
    return fail("forbidden",
                fmt::format("mayfly's Docker socket does not offer {} {}",
                            printable(exchange.method, 16), printable(exchange.path, 200)),
                "It runs containers from the images that its policy allows. Use the engine itself "
                "for builds, volumes, networks and the rest.")
        .value();
  }

  container::Engine& engine_;
  Routes routes_;
};

}  // namespace

std::unique_ptr<http::Handler> make_handler(container::Engine& engine) {
  return std::make_unique<SocketHandler>(engine);
}

http::ServerLimits limits_for_socket(http::ServerLimits limits) {
  // dockerode repeats a create body, with its code, in the query.
  limits.max_head = 512 * kib;
  limits.allows_take_over = true;
  // A person may be reading the log in a pager.
  limits.write_timeout = 5min;
  return limits;
}

}  // namespace mayfly::compat::docker

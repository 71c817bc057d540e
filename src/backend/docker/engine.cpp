#include "backend/docker/engine.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "backend/docker/podman.hpp"
#include "base/text.hpp"

namespace mayfly::docker {
namespace {

// mayfly speaks the API's versions 1.41 to 1.44.
constexpr std::int64_t oldest_minor = 41;
constexpr std::int64_t newest_minor = 44;
constexpr std::size_t max_idle_connections = 4;
constexpr Millis usual_ping_timeout = 5s;

// A ping gets less time than other calls, but more than usual if the user has raised the timeout.
Millis ping_timeout_for(Millis call_timeout) {
  return std::clamp(usual_ping_timeout, call_timeout / 4, call_timeout);
}

Expected<std::int64_t> minor_version_in(Reply& pong, const Endpoint& endpoint) {
  const std::string& version = pong.headers["api-version"];
  const auto minor = version.starts_with("1.") ? parse_whole(version.substr(2)) : std::nullopt;
  if (!minor) {
    return fail(
        "engine_unreachable",
        fmt::format("{} is not a Docker engine: {}", printable(endpoint.address), message_of(pong)),
        "Check DOCKER_HOST, and set DOCKER_TLS_VERIFY=1 if it speaks TLS.");
  }
  if (*minor < oldest_minor) {
    return fail("engine_unsupported",
                fmt::format("the engine's API is {}, and mayfly needs 1.{}", version, oldest_minor),
                "Upgrade to Docker 20.10 or later.");
  }
  return std::min(*minor, newest_minor);
}

}  // namespace

std::optional<Engine::Negotiated> Engine::last_negotiated() {
  const std::lock_guard lock(mutex_);
  return negotiated_;
}

Expected<Engine::Negotiated> Engine::negotiate(const std::stop_token& stop) {
  auto known = last_negotiated();
  if (known) return std::move(*known);

  const auto endpoint = find_endpoint(address_);
  if (!endpoint) return failure(endpoint);
  auto connection = std::make_unique<Connection>(*endpoint);
  auto pong =
      connection->perform({.path = "/_ping", .timeout = ping_timeout_for(timeout_), .stop = stop});
  if (connection->found_engine()) found_ = true;
  if (!pong) return failure(pong);
  const auto minor = minor_version_in(*pong, *endpoint);
  if (!minor) return failure(minor);

  podman_ = pong->headers.contains("libpod-api-version");
  keep_for_reuse(std::move(connection));
  const std::lock_guard lock(mutex_);
  negotiated_ = {*endpoint, fmt::format("/v1.{}", *minor)};
  return *negotiated_;
}

std::unique_ptr<Connection> Engine::take_connection(const Endpoint& endpoint) {
  std::unique_lock lock(mutex_);
  if (idle_.empty()) {
    lock.unlock();
    return std::make_unique<Connection>(endpoint);
  }
  std::unique_ptr<Connection> connection = std::move(idle_.back());
  idle_.pop_back();
  return connection;
}

void Engine::keep_for_reuse(std::unique_ptr<Connection> connection) {
  const std::lock_guard lock(mutex_);
  if (idle_.size() < max_idle_connections) idle_.push_back(std::move(connection));
}

Expected<Reply> Engine::call(Call call) {
  const auto negotiated = negotiate(call.stop);
  if (!negotiated) return failure(negotiated);
  call.path.insert(0, negotiated->path_prefix);
  if (call.timeout == 0s) call.timeout = timeout_;

  std::unique_ptr<Connection> connection = take_connection(negotiated->endpoint);
  auto reply = connection->perform(call);
  if (reply) {
    keep_for_reuse(std::move(connection));
  } else if (reply.error().code == "engine_unreachable") {
    disconnect();
  }
  return reply;
}

Expected<Json> Engine::json(const std::string& doing, Call call) {
  const auto reply = this->call(std::move(call));
  if (!reply) return failure(reply);
  if (!succeeded(*reply)) return refusal(doing, *reply);
  return parse_reply(reply->body);
}

Expected<std::unique_ptr<Connection>> Engine::attach(const std::string& container,
                                                     const std::stop_token& stop) {
  const auto negotiated = negotiate(stop);
  if (!negotiated) return failure(negotiated);
  auto connection = std::make_unique<Connection>(negotiated->endpoint);
  const auto upgraded =
      connection->upgrade({.method = "POST",
                           .path = negotiated->path_prefix + "/containers/" + container +
                                   "/attach?stream=1&stdin=1&stdout=1&stderr=1",
                           .timeout = timeout_,
                           .stop = stop});
  if (!upgraded) return failure(upgraded);
  return connection;
}

Expected<bool> Engine::remove(const std::string& container) {
  const Deadline deadline = Clock::now() + timeout_;
  bool existed = false;
  while (true) {
    const auto reply = call({.method = "DELETE",
                             .path = "/containers/" + container + "?force=1&v=1",
                             .timeout = std::max<Millis>(timeout_ / 2, 1ms)});
    if (!reply) return failure(reply);
    if (reply->status == 404) return existed;
    if (succeeded(*reply)) return true;
    // A 409 means that the engine's own removal is under way, and a kill that races the exit can
    // give a 500. Both pass, so the call is repeated.
    existed = true;
    if (Clock::now() >= deadline) return refusal("remove the container " + container, *reply);
    std::this_thread::sleep_for(reply->status == 409 ? 10ms : 200ms);
  }
}

Expected<Json> Engine::describe(const std::stop_token& stop) {
  auto info = json("describe itself", {.path = "/info", .stop = stop});
  if (info && podman_ && info->is_object()) podman::correct_info(*info);
  return info;
}

Expected<std::string> Engine::address() {
  const auto negotiated = negotiate({});
  if (!negotiated) return failure(negotiated);
  return negotiated->endpoint.address;
}

void Engine::disconnect() {
  const std::lock_guard lock(mutex_);
  negotiated_.reset();
  idle_.clear();
}

std::string message_of(const Reply& reply) {
  const std::string message = text_of(member(parse_reply(reply.body), "message"));
  if (!message.empty()) return printable(message);
  return fmt::format("HTTP {} {}", reply.status, printable(trim(reply.body), 200));
}

Failure refusal(const std::string& doing, const Reply& reply) {
  return Failure(
      Error{.code = "engine_error",
            .message = fmt::format("the engine could not {}: {}", doing, message_of(reply)),
            .fix = "Run `mayfly doctor`, and look at the engine's log.",
            .retryable = reply.status >= 500});
}

Json parse_reply(std::string_view body) { return parse_json(body, SIZE_MAX).value_or(Json()); }

std::string url_escape(std::string_view text) {
  // libcurl takes a length of zero to mean a string that ends in NUL, which a view need not be.
  const std::string terminated(text);
  const std::unique_ptr<char, decltype(&curl_free)> escaped(
      curl_easy_escape(nullptr, terminated.c_str(), static_cast<int>(terminated.size())),
      curl_free);
  return escaped ? escaped.get() : "";
}

}  // namespace mayfly::docker

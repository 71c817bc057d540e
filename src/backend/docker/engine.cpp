#include "backend/docker/engine.hpp"

#include <fmt/core.h>

#include <thread>

#include "backend/docker/podman.hpp"
#include "base/text.hpp"

namespace mayfly::docker {
namespace {

constexpr std::int64_t oldest_minor = 41;
constexpr std::int64_t newest_minor = 44;
constexpr std::size_t max_idle = 4;
constexpr Millis ping_timeout = 5s;

}  // namespace

Expected<Engine::Agreement> Engine::agree(const std::stop_token& stop) {
  if (const std::lock_guard lock(mutex_); agreement_) return *agreement_;
  const auto endpoint = find_endpoint(address_);
  if (!endpoint) return failure(endpoint);
  auto connection = std::make_unique<Connection>(*endpoint);
  auto pong =
      connection->perform({.path = "/_ping",
                           .timeout = std::max(std::min(timeout_, ping_timeout), timeout_ / 4),
                           .stop = stop});
  if (connection->found_engine()) found_ = true;
  if (!pong) return failure(pong);
  const std::string& version = pong->headers["api-version"];
  const auto minor = version.starts_with("1.") ? parse_whole(version.substr(2)) : std::nullopt;
  if (!minor) {
    return fail("engine_unreachable",
                fmt::format("{} is not a Docker engine: {}", printable(endpoint->address),
                            message_of(*pong)),
                "Check DOCKER_HOST, and set DOCKER_TLS_VERIFY=1 if it speaks TLS.");
  }
  if (*minor < oldest_minor) {
    return fail("engine_unsupported",
                fmt::format("the engine's API is {}, and mayfly needs 1.{}", version, oldest_minor),
                "Upgrade to Docker 20.10 or later.");
  }
  podman_ = pong->headers.contains("libpod-api-version");
  const std::lock_guard lock(mutex_);
  if (idle_.size() < max_idle) idle_.push_back(std::move(connection));
  agreement_ = {*endpoint, fmt::format("/v1.{}", std::min(*minor, newest_minor))};
  return *agreement_;
}

Expected<Reply> Engine::call(Call call) {
  const auto agreement = agree(call.stop);
  if (!agreement) return failure(agreement);
  call.path.insert(0, agreement->prefix);
  if (call.timeout == 0s) call.timeout = timeout_;
  std::unique_ptr<Connection> connection;
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    connection = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!connection) connection = std::make_unique<Connection>(agreement->endpoint);
  auto reply = connection->perform(call);
  if (!reply && reply.error().code == "engine_unreachable") disconnect();
  const std::lock_guard lock(mutex_);
  if (reply && idle_.size() < max_idle) idle_.push_back(std::move(connection));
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
  const auto agreement = agree(stop);
  if (!agreement) return failure(agreement);
  auto connection = std::make_unique<Connection>(agreement->endpoint);
  const auto upgraded =
      connection->upgrade({.method = "POST",
                           .path = agreement->prefix + "/containers/" + container +
                                   "/attach?stream=1&stdin=1&stdout=1&stderr=1",
                           .timeout = timeout_,
                           .stop = stop});
  if (!upgraded) return failure(upgraded);
  return connection;
}

Expected<bool> Engine::remove(const std::string& container) {
  const Deadline deadline = Clock::now() + timeout_;
  for (bool existed = false;; existed = true) {
    const auto reply = call({.method = "DELETE",
                             .path = "/containers/" + container + "?force=1&v=1",
                             .timeout = std::max<Millis>(timeout_ / 2, 1ms)});
    if (!reply) return failure(reply);
    if (reply->status == 404) return existed;
    if (succeeded(*reply)) return true;
    // 409 is the engine's own removal under way; a kill that races the exit can give 500.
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
  return agree({}).map([](const Agreement& agreement) { return agreement.endpoint.address; });
}

void Engine::disconnect() {
  const std::lock_guard lock(mutex_);
  agreement_.reset();
  idle_.clear();
}

std::string message_of(const Reply& reply) {
  const std::string message = text_of(member(parse_reply(reply.body), "message"));
  return message.empty() ? fmt::format("HTTP {} {}", reply.status, printable(trim(reply.body), 200))
                         : printable(message);
}

Failure refusal(const std::string& doing, const Reply& reply) {
  return Failure(Error{"engine_error",
                       fmt::format("the engine could not {}: {}", doing, message_of(reply)),
                       "Run `mayfly doctor`, and look at the engine's log.", reply.status >= 500});
}

Json parse_reply(std::string_view body) { return parse_json(body, SIZE_MAX).value_or(Json()); }

std::string url_escape(std::string_view text) {
  std::string out;
  for (const char letter : text) {
    const bool plain = is_word({&letter, 1}, "-._~");
    out +=
        plain ? std::string(1, letter) : fmt::format("%{:02X}", static_cast<unsigned char>(letter));
  }
  return out;
}

}  // namespace mayfly::docker

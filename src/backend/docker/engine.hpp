#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "backend/docker/endpoint.hpp"
#include "base/fail.hpp"
#include "base/json.hpp"

namespace mayfly::docker {

/// A client of the Docker Engine API. It finds the engine and agrees on a version at the first
/// call, and again after it could not be reached. Thread-safe. Every call has a deadline.
class Engine {
 public:
  Engine(std::string address, Millis timeout) : address_(std::move(address)), timeout_(timeout) {}

  /// Any HTTP status counts as a reply.
  [[nodiscard]] Expected<Reply> call(Call call);
  /// Returns the body of a successful reply. Any other reply is an error, whose message has `doing`
  /// after "the engine could not".
  [[nodiscard]] Expected<Json> json(const std::string& doing, Call call);
  /// Opens a container's streams.
  [[nodiscard]] Expected<std::unique_ptr<Connection>> attach(const std::string& container,
                                                             const std::stop_token& stop);
  /// Removes a container by force and waits until it is gone. Returns false if there was none.
  [[nodiscard]] Expected<bool> remove(const std::string& container);

  /// Returns the reply to GET /info, corrected where the engine is known to misreport.
  [[nodiscard]] Expected<Json> describe(const std::stop_token& stop = {});
  /// Whether the engine is Podman. This is false until a call has reached it.
  [[nodiscard]] bool is_podman() const { return podman_; }

  /// Whether a call has ever found an engine at the address, even one that was down.
  [[nodiscard]] bool was_found() const { return found_; }

  /// Returns the address at which the engine was found.
  [[nodiscard]] Expected<std::string> address();
  /// Forgets open connections, so that the next call shows whether the engine still listens.
  void disconnect();

 private:
  struct Negotiated {
    Endpoint endpoint;
    std::string path_prefix;  // The API's version, such as "/v1.41".
  };
  [[nodiscard]] Expected<Negotiated> negotiate(const std::stop_token& stop);
  [[nodiscard]] std::optional<Negotiated> last_negotiated();
  [[nodiscard]] std::unique_ptr<Connection> take_connection(const Endpoint& endpoint);
  void keep_for_reuse(std::unique_ptr<Connection> connection);

  const std::string address_;
  const Millis timeout_;
  std::atomic<bool> podman_ = false;
  std::atomic<bool> found_ = false;
  std::mutex mutex_;
  std::optional<Negotiated> negotiated_;
  std::vector<std::unique_ptr<Connection>> idle_;
};

[[nodiscard]] inline bool succeeded(const Reply& reply) { return reply.status / 100 == 2; }
/// Returns the engine's own words in a reply that is no success.
[[nodiscard]] std::string message_of(const Reply& reply);
/// Returns the "engine_error" for a reply that is no success.
[[nodiscard]] Failure refusal(const std::string& doing, const Reply& reply);
/// Returns null if the body is not JSON.
[[nodiscard]] Json parse_reply(std::string_view body);
[[nodiscard]] std::string url_escape(std::string_view text);

}  // namespace mayfly::docker

#pragma once

#include <atomic>
#include <variant>

#include "backend/connection.hpp"
#include "mayfly/runner.hpp"

namespace mayfly::containerd {

/// Ours among containerd's namespaces, as in `ctr --namespace mayfly`.
constexpr const char* own_namespace = "mayfly";

/// A protobuf message from its fields' numbers and values. A nested message is a string too.
using Field = std::pair<std::uint32_t, std::variant<std::string, std::uint32_t>>;
[[nodiscard]] std::string message(const std::vector<Field>& fields);

/// Every string or message that has the number; none if the message is malformed.
[[nodiscard]] std::vector<std::string> fields_of(std::string_view bytes, std::uint32_t number);
/// The first of them, or empty.
[[nodiscard]] std::string field_of(std::string_view bytes, std::uint32_t number);

struct Rpc {
  std::string method;  ///< Such as "tasks.v1.Tasks/Start".
  std::string request{};
  std::stop_token stop{};
  Millis timeout{};          ///< Zero for the usual one.
  bool may_be_gone = false;  ///< NOT_FOUND counts as an empty reply.
  /// Gets each reply of a method that streams them. False breaks the call off.
  std::function<bool(std::string_view)> on_reply{};
};

/// containerd's gRPC API. Thread-safe. Every call has a deadline.
class Client {
 public:
  /// The options' address, else CONTAINERD_ADDRESS, else the system's socket.
  explicit Client(const RunnerOptions& options);

  /// The reply. A gRPC status other than OK is an "engine_error".
  [[nodiscard]] Expected<std::string> call(const Rpc& rpc) const;

  [[nodiscard]] const std::string& socket_path() const { return endpoint_.socket_path; }
  /// Whether a call has ever found a daemon at the socket, even one that was down.
  [[nodiscard]] bool was_found() const { return found_; }

 private:
  Endpoint endpoint_;
  Millis timeout_;
  mutable std::atomic<bool> found_ = false;
};

}  // namespace mayfly::containerd

#pragma once

#include <atomic>
#include <functional>
#include <stop_token>
#include <string>

#include "backend/transport/connection.hpp"
#include "mayfly/runner.hpp"

namespace mayfly::containerd {

/// This is mayfly's namespace in containerd, as in `ctr --namespace mayfly`.
constexpr const char* own_namespace = "mayfly";

/// One gRPC call.
struct Rpc {
  std::string method;  ///< A name such as "tasks.v1.Tasks/Start".
  std::string request{};
  std::stop_token stop{};
  Millis timeout{};          ///< Zero means the client's usual timeout.
  bool may_be_gone = false;  ///< If true, NOT_FOUND counts as an empty reply.
  /// Gets each reply of a method that streams them. Returning false breaks the call off.
  std::function<bool(std::string_view)> on_reply{};
};

/// A client of containerd's gRPC API. Thread-safe. Every call has a deadline.
class Client {
 public:
  /// Uses the options' address, else CONTAINERD_ADDRESS, else the system's socket.
  explicit Client(const RunnerOptions& options);

  /// Returns the reply's message. A gRPC status other than OK is an "engine_error".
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

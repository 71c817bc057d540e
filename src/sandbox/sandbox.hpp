#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "backend/backend.hpp"
#include "egress/proxy.hpp"
#include "sandbox/channel.hpp"
#include "wire/messages.hpp"

namespace mayfly {

/// How long a sandbox may take to come up, `preload` included, and a request to be moved in.
constexpr std::chrono::seconds startup_limit{60};

/// A started sandbox that has shown itself as tight as the policy.
struct Sandbox {
  Sandbox(std::unique_ptr<Lease> owned, const Network& network);

  std::unique_ptr<Lease> lease;
  std::unique_ptr<egress::Proxy> proxy;  ///< None where the allowlist is empty.
  Channel channel;
  std::vector<std::string> warnings;  ///< For each of its results.
  bool interpreter_waits = false;
  bool lacks_bytecode = false;
  std::int64_t interpreter_memory = 0;
  bool kept = false;  ///< It is a session's.
  /// Its last run is over, as the supervisor has told. Unless it is kept, so is every process.
  bool finished = false;
};

/// Makes a sandbox that has seen no code a session's, and for Python starts its kernel.
[[nodiscard]] Expected<void> keep(Sandbox& sandbox, const Language& language,
                                  std::chrono::seconds lifetime, const std::stop_token& stop);

/// Whether an idle sandbox's supervisor is still there. It does not wait.
[[nodiscard]] bool is_alive(Sandbox& sandbox);

/// Whether the language's command is a Python interpreter.
[[nodiscard]] bool is_python(const Language& language);

/// Starts sandboxes for one policy. Thread-safe.
class SandboxFactory {
 public:
  SandboxFactory(Backend& backend, const PolicySpec& policy) : backend_(backend), policy_(policy) {}

  /// `idle` is how long it may wait before its run begins.
  [[nodiscard]] Expected<std::unique_ptr<Sandbox>> start(const std::string& language,
                                                         std::chrono::seconds idle,
                                                         const std::stop_token& stop);

  [[nodiscard]] const Language& language(const std::string& name) const {
    return policy_.languages.at(name);
  }

 private:
  [[nodiscard]] Expected<std::unique_ptr<Sandbox>> start_one(const std::string& language,
                                                             std::chrono::seconds idle,
                                                             const std::stop_token& stop);

  Backend& backend_;
  const PolicySpec& policy_;
  std::atomic<bool> engine_loopback_ = false;
};

/// The longest that a sandbox of the policy is in use, from its create to its run's end.
[[nodiscard]] std::chrono::seconds sandbox_lifetime(const PolicySpec& policy);

/// The frame that starts a language's program. Python is held in its bootstrap.
[[nodiscard]] wire::Spawn program_of(const Language& language);

/// The error for a supervisor's `fault` frame.
[[nodiscard]] Error explain_fault(std::string_view payload, const SandboxSpec& spec);

}  // namespace mayfly

#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "mayfly/error.hpp"
#include "mayfly/grade.hpp"
#include "mayfly/output.hpp"
#include "mayfly/policy.hpp"
#include "mayfly/request.hpp"
#include "mayfly/result.hpp"
#include "mayfly/session.hpp"

namespace mayfly {

class Backend;

/// Who starts an OCI runtime such as runc or runsc. `docker` is Podman too, and `oci` is no daemon.
enum class EngineKind { docker, containerd, oci };

struct RunnerOptions {
  /// How many sandboxes to keep started ahead: for Python's single runs at once, and for another
  /// language or for sessions from their first use. Each still serves one run or one session.
  std::size_t pool_size = 0;
  /// Where to append the audit log; empty for none. If it cannot be written, nothing runs.
  std::string audit_file{};
  /// "unix:///path" or "tcp://host:port". Empty: found as docker, or ctr, finds it.
  std::string engine_address{};
  /// How long the engine may take over one call.
  std::chrono::milliseconds engine_timeout = std::chrono::seconds(20);
  /// Gets a line of text now and then while an image is pulled, compiled or unpacked, on any
  /// thread.
  std::function<void(std::string_view)> on_pull_progress{};
  EngineKind engine = EngineKind::docker;
  /// If this is false, an image that the host lacks is the error "image_missing".
  bool pull_missing_images = true;
};

/// Runs code under one policy, each time in a new sandbox.
///
/// Safe to share between threads. Its containers are gone when the destructor returns, which must
/// not be before every call has. It installs no signal handler. Except on Docker, each
/// sandbox has a child process, which the runner waits for by its id.
class Runner {
 public:
  /// An engine that is down is reported by run, and used once it is up. It throws only
  /// std::system_error, if it cannot start its threads.
  explicit Runner(Policy policy = {}, const RunnerOptions& options = {});
  ~Runner();
  Runner(Runner&& other) noexcept;
  Runner& operator=(Runner&& other) noexcept;
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  /// Blocks until the run has ended. A stop request ends it with the error "cancelled".
  [[nodiscard]] Expected<Result> run(const Request& request, const OutputCallback& on_output = {},
                                     const std::stop_token& stop = {});

  /// Compiles the solution once, and runs each case in a new process that finds nothing of an
  /// earlier one. A solution that fails gets a Grade. An error is mayfly's own fault, a bad request
  /// or "checker_failed", and says nothing about the solution.
  [[nodiscard]] Expected<Grade> grade(const GradeRequest& request,
                                      const std::stop_token& stop = {});

  /// Takes a sandbox for many runs. The session ends with the runner at the latest.
  [[nodiscard]] Expected<Session> open_session(const SessionOptions& options = {},
                                               const std::stop_token& stop = {});

  /// Gives the error that run would give for a malformed request, without running anything.
  [[nodiscard]] Expected<void> check(const Request& request) const;

  /// Succeeds once the pool has first filled, while the engine answers and the audit log can be
  /// written. It asks the engine.
  [[nodiscard]] Expected<void> ready();
  /// How many sandboxes wait for code now.
  [[nodiscard]] std::size_t pooled() const;

  [[nodiscard]] const Policy& policy() const;

 private:
  class Impl;
  friend struct RunnerParts;
  friend Runner make_runner(Policy policy, const RunnerOptions& options,
                            std::unique_ptr<Backend> backend);
  explicit Runner(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace mayfly

#pragma once

#include <memory>
#include <stop_token>

#include "mayfly/session.hpp"
#include "policy/spec.hpp"
#include "sandbox/pool.hpp"

namespace mayfly {

/// A session's sandbox with the Python that runs its cells. The destructor has it removed.
class KernelSandbox {
 public:
  KernelSandbox(std::shared_ptr<Sandbox> sandbox, std::unique_ptr<Process> kernel, bool warm)
      : sandbox_(std::move(sandbox)), kernel_(std::move(kernel)), warm_(warm) {}
  // Once the sandbox is abandoned, destroying the kernel writes nothing to it.
  ~KernelSandbox() { sandbox_->abandon(); }
  KernelSandbox(const KernelSandbox&) = delete;
  KernelSandbox& operator=(const KernelSandbox&) = delete;

  [[nodiscard]] Sandbox& sandbox() const { return *sandbox_; }
  /// For a user that must not keep the sandbox from being removed.
  [[nodiscard]] std::weak_ptr<Sandbox> weak_sandbox() const { return sandbox_; }
  /// Null in a session whose language is not Python.
  [[nodiscard]] const Process* kernel() const { return kernel_.get(); }
  /// Whether the sandbox was started ahead.
  [[nodiscard]] bool warm() const { return warm_; }
  /// Whether it can take another call, as far as is known without a look at its stream.
  [[nodiscard]] bool is_sound() const {
    return !sandbox_->is_lost() && !(kernel_ && kernel_->has_ended());
  }

 private:
  const std::shared_ptr<Sandbox> sandbox_;
  const std::unique_ptr<Process> kernel_;
  const bool warm_;
};

[[nodiscard]] Expected<void> check_session_options(const SessionOptions& options,
                                                   const PolicySpec& policy);

/// Takes a sandbox that has seen no code, and starts its kernel if the language has one.
[[nodiscard]] Expected<std::shared_ptr<KernelSandbox>> start_session_sandbox(
    Pool& pool, const std::string& language, Millis lifetime, const std::stop_token& stop);

}  // namespace mayfly

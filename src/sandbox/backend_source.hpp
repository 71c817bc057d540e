#pragma once

#include <atomic>

#include "backend/backend.hpp"
#include "sandbox/source.hpp"

namespace mayfly {

/// Launches each sandbox on a backend when it is asked for. The backend and the policy must outlive
/// it and its sandboxes.
class BackendSource : public SandboxSource {
 public:
  BackendSource(Backend& backend, const PolicySpec& policy) : backend_(backend), policy_(policy) {}

  [[nodiscard]] Expected<std::unique_ptr<Sandbox>> acquire(const SandboxKind& kind,
                                                           std::chrono::seconds extra_lifetime,
                                                           const std::stop_token& stop) override;
  [[nodiscard]] bool is_current(const SandboxKind& kind, const SandboxSpec& spec,
                                const std::stop_token& stop) override;

 private:
  struct Started {
    std::unique_ptr<Sandbox> sandbox;
    bool lacks_bytecode = false;
  };

  [[nodiscard]] Language language_of(const SandboxKind& kind) const;
  [[nodiscard]] Expected<std::unique_ptr<Lease>> launch(const SandboxKind& kind,
                                                        const LaunchOptions& options,
                                                        const std::stop_token& stop);
  [[nodiscard]] Expected<Started> start(const SandboxKind& kind, std::chrono::seconds lifetime,
                                        const std::stop_token& stop);
  [[nodiscard]] bool should_restart_for_bytecode(const Language& language, const SandboxSpec& spec,
                                                 const std::stop_token& stop);

  Backend& backend_;
  const PolicySpec& policy_;
  std::atomic<bool> needs_engine_loopback_ = false;
};

/// The longest that a sandbox of the policy is in use for one run, from its launch to the run's
/// end.
[[nodiscard]] std::chrono::seconds sandbox_lifetime(const PolicySpec& policy);

}  // namespace mayfly

#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "backend/backend.hpp"
#include "backend/common/launch_limit.hpp"
#include "backend/common/remover.hpp"
#include "backend/images/store.hpp"
#include "backend/local/cgroup.hpp"
#include "base/fail.hpp"
#include "base/gate.hpp"
#include "plan/sandbox_spec.hpp"

namespace mayfly::local {

/// What the sandboxes of one backend share. It does not change once a sandbox has been launched.
struct SharedResources {
  std::optional<Cgroups> cgroups{};
  cache::LockedFolder programs{};
  Gate launches{max_concurrent_launches()};
  Remover remover{};  // It is the last member, so that its jobs end while the others still exist.
};

/// What one sandbox is made from.
struct Launch {
  SandboxSpec spec;
  images::ImagePtr image;  ///< Null if the driver uses no images.
  std::chrono::seconds lifetime{};
};

/// What differs between the runtimes that mayfly starts without Docker. Thread-safe.
class Driver {
 public:
  virtual ~Driver() = default;

  /// Describes what would run the sandboxes, for example by a program's path. Fails with
  /// "runtime_missing" if the host lacks that, and with "policy_unsupported" if the runtime cannot
  /// give the policy what it asks for.
  [[nodiscard]] virtual Expected<std::string> check(const PolicySpec& policy,
                                                    const std::stop_token& stop) = 0;
  /// Adds what `mayfly doctor` says beside the outcome of `check`.
  virtual void examine(Checkup& /*checkup*/) {}
  /// Fails if the host can no longer start a sandbox. It is called often.
  [[nodiscard]] virtual Expected<void> ping() { return {}; }
  /// Whether the host is known to have the daemon that the driver needs.
  [[nodiscard]] virtual bool has_found_engine() const { return false; }
  [[nodiscard]] virtual bool uses_images() const { return true; }
  /// See HostInfo::can_restore.
  [[nodiscard]] virtual bool can_restore() const { return false; }

  /// Starts a sandbox, and sends its supervisor the first frame. `turn` is the caller's place among
  /// the launches that may be under way at once.
  [[nodiscard]] virtual Expected<std::unique_ptr<Lease>> launch(SharedResources& shared,
                                                                Launch launch, Gate::Turn turn,
                                                                const std::stop_token& stop) = 0;

  /// Ends the work of the driver's own that uses the SharedResources, which are about to go.
  virtual void shut_down() {}

  /// It is called every minute. A runtime that keeps records of its own removes those that are
  /// abandoned, and returns their names.
  [[nodiscard]] virtual Expected<std::vector<std::string>> sweep() { return {}; }
};

/// Returns the path of a program that a runtime needs, or fails with "runtime_missing". `package`
/// is the Debian package that has the program.
[[nodiscard]] Expected<std::string> require_program(const std::string& runtime,
                                                    const std::string& program,
                                                    const std::string& package);
/// Fails with "runtime_missing" unless mayfly runs as root. `who` is the subject of the message.
[[nodiscard]] Expected<void> require_root(const std::string& who);

/// Returns the error "policy_unsupported", which says that the runtime cannot give `what`.
[[nodiscard]] Failure unsupported(const std::string& runtime, const std::string& what);

}  // namespace mayfly::local

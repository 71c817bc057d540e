#pragma once

#include <stop_token>

#include "backend/fit.hpp"
#include "backend/images/store.hpp"
#include "backend/local/cgroup.hpp"
#include "backend/local/keeper.hpp"
#include "wire/confinement.hpp"

namespace mayfly::local {

/// All that is settled about one sandbox before its runtime starts.
struct Plan {
  const PolicySpec& policy;
  std::string name;
  std::string folder;          ///< Its own, and the runtime's working folder.
  std::string layer;           ///< A folder that holds only the supervisor's, as ".mayfly".
  const images::Image* image;  ///< Null where the driver uses none.
  wire::Confinement confinement;
  CgroupLimits limits;
  std::string cgroup_path;
  wire::Texts joins;
};

/// What differs between the runtimes that mayfly starts without Docker. Thread-safe.
class Driver {
 public:
  virtual ~Driver() = default;

  /// Says what would run the sandboxes, such as a program's path. Fails with "runtime_missing"
  /// where the host lacks it, and with "policy_unsupported" for what it cannot do.
  [[nodiscard]] virtual Expected<std::string> check(const PolicySpec& policy,
                                                    const std::stop_token& stop) = 0;
  /// Whether the host can still start one. It is asked often.
  [[nodiscard]] virtual Expected<void> ping() { return {}; }
  /// Whether the host is known to have a daemon that it needs.
  [[nodiscard]] virtual bool has_found_engine() const { return false; }
  [[nodiscard]] virtual bool uses_images() const { return true; }

  /// Completes the plan before anything is made: sets how much the supervisor has to do, makes room
  /// in the cgroup for the runtime's own processes, and lists what else may be left.
  virtual void prepare(Plan& plan, wire::Leftovers& leftovers) const = 0;
  /// Starts the supervisor, on the keeper's streams unless it replaces them.
  [[nodiscard]] virtual Expected<void> start(const Plan& plan, Keeper& keeper, Streams& streams,
                                             const std::stop_token& stop) = 0;

  /// For a runtime that keeps a record of its own, and has commands in the leftovers. `remove` does
  /// what those would, and says whether it worked.
  [[nodiscard]] virtual bool remove(const std::string& /*name*/, const Cgroups& /*cgroups*/) {
    return true;
  }
  [[nodiscard]] virtual Expected<std::vector<std::string>> sweep() { return {}; }
};

/// The path of a program that a runtime needs. `package` is Debian's name for what has it.
[[nodiscard]] Expected<std::string> need_program(const std::string& runtime,
                                                 const std::string& program,
                                                 const std::string& package);
[[nodiscard]] Expected<void> need_root(const std::string& who);

/// "policy_unsupported": the policy's first runtime cannot give it `what`.
[[nodiscard]] tl::unexpected<Error> unsupported(const PolicySpec& policy, const std::string& what);

/// Makes room in the cgroup for so many processes and threads of the runtime's own.
void add_tasks(Plan& plan, std::int64_t count);

/// The supervisor's command line in the sandbox.
[[nodiscard]] wire::Texts supervisor_command();

/// The start of a runtime in the sandbox's cgroup, and the root to give it: the image itself, or an
/// overlay where the policy wants it writable.
struct Rooted {
  wire::Start start;
  std::string root;
};
[[nodiscard]] Rooted rooted(const Plan& plan);

}  // namespace mayfly::local

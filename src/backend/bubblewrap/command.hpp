#pragma once

#include <cstdint>
#include <string>

#include "backend/local/program_driver.hpp"

/// What the drivers that start their sandboxes with bwrap have in common.
namespace mayfly::bubblewrap {

/// bwrap keeps one process of its own in the sandbox's cgroup.
constexpr std::int64_t bwrap_tasks = 1;

/// Returns the path of a bwrap that works for this user. `runtime` is for messages.
[[nodiscard]] Expected<std::string> find_bwrap(const std::string& runtime);

/// Says how much of the confinement bwrap leaves to the supervisor.
[[nodiscard]] wire::Confinement::Work work_after_bwrap();

/// Translates a spec into the command line that starts the supervisor. `root_arguments` are the
/// arguments of bwrap that make the root.
[[nodiscard]] wire::Texts command(const SandboxSpec& spec, const local::Instance& instance,
                                  const wire::Texts& root_arguments);

}  // namespace mayfly::bubblewrap

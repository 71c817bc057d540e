#include "backend/local/driver.hpp"

#include <fmt/core.h>

#include "backend/gvisor.hpp"
#include "base/fail.hpp"
#include "base/files.hpp"
#include "policy/runtime_traits.hpp"
#include "wire/frames.hpp"

namespace mayfly::local {

Expected<std::string> need_program(const std::string& runtime, const std::string& program,
                                   const std::string& package) {
  if (std::string path = find_program(program); !path.empty()) return path;
  const std::string install = traits_of(program).is_gvisor()
                                  ? gvisor::how_to_install
                                  : fmt::format("Install it (apt-get install {}).", package);
  return fail(
      "runtime_missing",
      fmt::format("the runtime {} needs the program {}, which is not on PATH", runtime, program),
      install + " Or list another runtime in the policy.");
}

Expected<void> need_root(const std::string& who) {
  if (geteuid() == 0) return {};
  return fail("runtime_missing", who + " needs root",
              "Run mayfly as root, or use Docker or `runtime: bubblewrap`, which need none.");
}

Failure unsupported(const PolicySpec& policy, const std::string& what) {
  return fail(
      "policy_unsupported",
      fmt::format("the runtime {} cannot give the policy {}", policy.runtimes.front(), what),
      "Take that out of the policy, or use a runtime such as runsc.");
}

void add_tasks(Plan& plan, std::int64_t count) {
  if (plan.limits.tasks) *plan.limits.tasks += count;
}

wire::Texts supervisor_command() {
  return {fmt::format("{}/supervisor", wire::volume_path), "confine"};
}

Rooted rooted(const Plan& plan) {
  if (plan.policy.filesystem.read_only) return {{{}, plan.joins, {}}, plan.image->root()};
  return {{{}, plan.joins, {plan.image->root()}}, plan.folder + "/root"};
}

}  // namespace mayfly::local

#include "backend/local/driver.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "backend/common/gvisor.hpp"
#include "base/files.hpp"
#include "policy/runtime_traits.hpp"

namespace mayfly::local {

Expected<std::string> require_program(const std::string& runtime, const std::string& program,
                                      const std::string& package) {
  std::string path = find_program(program);
  if (!path.empty()) return path;
  const std::string install = traits_of(program).is_gvisor()
                                  ? gvisor::how_to_install
                                  : fmt::format("Install it (apt-get install {}).", package);
  return fail(
      "runtime_missing",
      fmt::format("the runtime {} needs the program {}, which is not on PATH", runtime, program),
      install + " Or list another runtime in the policy.");
}

Expected<void> require_root(const std::string& who) {
  if (geteuid() == 0) return {};
  return fail("runtime_missing", who + " needs root",
              "Run mayfly as root, or use Docker or `runtime: bubblewrap`, which need none.");
}

Failure unsupported(const std::string& runtime, const std::string& what) {
  return fail("policy_unsupported",
              fmt::format("the runtime {} cannot give the policy {}", runtime, what),
              "Take that out of the policy, or use a runtime such as runsc.");
}

}  // namespace mayfly::local

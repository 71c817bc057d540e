#include "backend/common/gvisor.hpp"

#include <fmt/core.h>

#include "backend/local/process.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace mayfly::gvisor {
namespace {

// This is the oldest release that passes the conformance suite. In 20221219, ls and stat fail.
constexpr std::int64_t oldest_release = 20240729;
constexpr std::size_t date_digits = 8;

}  // namespace

bool is_too_old(std::string_view version) {
  // gVisor's own builds say "release-20240729.0", and Debian's "0.0~20240729.0".
  for (const std::string_view prefix : {"release-", "0.0~"}) {
    const std::size_t at = version.find(prefix);
    if (at == std::string_view::npos) continue;
    const auto date = parse_whole(version.substr(at + prefix.size(), date_digits));
    return date && *date < oldest_release;
  }
  return false;
}

void examine_version(const std::string& program, Checkup& checkup) {
  const std::string path = program.starts_with('/') ? program : find_program(program);
  if (path.empty()) return;
  const auto version = local::run_tool({path, "--version"});
  if (!version || !is_too_old(*version)) return;
  checkup.add_warning("gvisor",
                      fmt::format("{} is older than {}, and programs such as ls may fail in it",
                                  split(*version, '\n').front(), oldest_release),
                      how_to_install);
}

}  // namespace mayfly::gvisor

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mayfly/error.hpp"
#include "mayfly/finding.hpp"
#include "mayfly/policy.hpp"

namespace mayfly {

struct LintOptions {
  /// Anything looser than this policy is an error.
  std::optional<Policy> baseline{};
  /// Globs for the Compose services that the baseline applies to. Empty means all of them.
  std::vector<std::string> services{};
};

/// Checks a policy, a Compose file, a Docker create body, `docker inspect` output or a script,
/// without an engine. `file` names the text in findings. What the text extends, and the rest of a
/// Compose project, is read from beside it. An invalid file gives a finding. Text that is none of
/// those kinds fails with "nothing_to_check".
[[nodiscard]] Expected<std::vector<Finding>> lint(std::string_view text, const std::string& file,
                                                  const LintOptions& options = {});

}  // namespace mayfly

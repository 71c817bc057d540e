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
  /// Globs for the Compose services that the baseline applies to; empty for all.
  std::vector<std::string> services{};
};

/// Checks a policy, a Compose file, a Docker create body or `docker inspect` output; needs no
/// engine. `file` names it in findings, and is where `extends` starts from. An invalid file is a
/// finding; the error "nothing_to_check" is for text of none of those kinds.
[[nodiscard]] Expected<std::vector<Finding>> lint(std::string_view text, const std::string& file,
                                                  const LintOptions& options = {});

}  // namespace mayfly

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mayfly/error.hpp"
#include "mayfly/finding.hpp"
#include "mayfly/request.hpp"
#include "policy/spec.hpp"

namespace mayfly {

/// Source code that a command has as an argument, as in `python -c CODE` or `node -e CODE`.
struct InlineCode {
  std::string language;
  std::string code;
};

[[nodiscard]] std::optional<InlineCode> find_inline_code(const std::vector<std::string>& command);

/// Takes a request whose `args` are a whole command, and gives it the code and the language by
/// which the audit log knows such a command.
[[nodiscard]] Request with_inline_code(Request request);

/// Scans a command as the policy asks. Only inline code can be scanned, so under `scan: reject` any
/// other command is a finding. Under that setting a finding fails with "forbidden".
[[nodiscard]] Expected<std::vector<Finding>> scan_command(const std::vector<std::string>& command,
                                                          const PolicySpec& policy);

}  // namespace mayfly

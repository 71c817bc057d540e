#pragma once

#include <string>
#include <vector>

#include "base/embedded.hpp"
#include "policy/spec.hpp"
#include "policy/yaml.hpp"

namespace mayfly {

constexpr Bytes max_policy_size{mib};

/// Returns the files of policies/, which the build embeds.
EmbeddedFiles shipped_policy_files();
[[nodiscard]] std::vector<std::string> shipped_policy_names();

/// Returns a shipped policy's settings, which are never freed, or nullptr for an unknown name.
[[nodiscard]] const PolicySpec* shipped_policy(const std::string& name);

struct ResolvedPolicy {
  PolicySpec spec;  ///< These settings may be used for a run only if there are no problems.
  /// Every problem in the file. A problem in a file that it extends is reported at `extends`.
  std::vector<Problem> problems;
};

/// Reads a parsed policy file and those that it extends, which are looked for beside `file`.
[[nodiscard]] ResolvedPolicy resolve_policy(const yaml::Node& root, const std::string& file);

/// Formats a problem as "file:line:column: message".
[[nodiscard]] std::string describe(const std::string& file, const Problem& problem);

}  // namespace mayfly

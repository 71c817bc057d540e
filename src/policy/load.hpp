#pragma once

#include <string>
#include <vector>

#include "base/embedded.hpp"
#include "policy/spec.hpp"
#include "policy/yaml.hpp"

namespace mayfly {

constexpr Bytes max_policy_size{mib};

/// The files of policies/.
EmbeddedFiles shipped_policy_files();
[[nodiscard]] std::vector<std::string> shipped_policy_names();

/// A shipped policy's settings, or nullptr.
[[nodiscard]] const PolicySpec* shipped_policy(const std::string& name);

struct ResolvedPolicy {
  PolicySpec spec;  ///< To be run only if there are no problems.
  /// All that is wrong in the file. What is wrong in a file that it extends is put at `extends`.
  std::vector<Problem> problems;
};

/// Reads a parsed policy file and those that it extends, which are looked for beside `file`.
[[nodiscard]] ResolvedPolicy resolve_policy(const yaml::Node& root, const std::string& file);

/// "file:line:column: message".
[[nodiscard]] std::string describe(const std::string& file, const Problem& problem);

}  // namespace mayfly

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mayfly/runner.hpp"

namespace mayfly::cli {

/// Something for `mayfly lint` to check.
struct LintInput {
  std::string name;
  bool named = true;                ///< By the user, and not found in a folder.
  std::optional<std::string> text;  ///< None for a file that is still to be read.
};

/// Files, "-", and the YAML and JSON files in folders.
[[nodiscard]] Expected<std::vector<LintInput>> find_inputs(const std::vector<std::string>& paths);

/// An engine's running containers, as inspected.
[[nodiscard]] Expected<std::vector<LintInput>> running_containers(const RunnerOptions& options);

}  // namespace mayfly::cli

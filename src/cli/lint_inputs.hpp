#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lint/read_model.hpp"
#include "mayfly/runner.hpp"

namespace mayfly::cli {

/// Something for `mayfly lint` to check.
struct LintInput {
  std::string name;
  linter::Selection selection = linter::Selection::named;
  /// The input's bytes. If this is unset, `name` is a file that has not been read yet.
  std::optional<std::string> text{};
};

/// Turns the command's arguments into inputs. "-" is standard input, which is read here. A folder
/// stands for the YAML and JSON files below it, and it is an error if it cannot be walked in full.
[[nodiscard]] Expected<std::vector<LintInput>> find_inputs(const std::vector<std::string>& paths);

/// Inspects each of the engine's running containers, and returns the replies as inputs.
[[nodiscard]] Expected<std::vector<LintInput>> running_containers(const RunnerOptions& options);

}  // namespace mayfly::cli

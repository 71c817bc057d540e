#pragma once

#include <string>
#include <vector>

#include "lint/read_model.hpp"
#include "lint/team/config.hpp"
#include "mayfly/runner.hpp"

namespace mayfly::cli {

/// What `mayfly lint` leaves out.
struct LintExclusions {
  /// These globs start from the working folder, and from each folder that is named.
  std::vector<std::string> globs;
  const linter::Config* config = nullptr;
};

struct LintInputs {
  std::vector<linter::Input> inputs;
  std::vector<std::string> excluded;
};

/// Turns the command's arguments into inputs. "-" is standard input, which is read here. A folder
/// stands for the YAML files, JSON files, scripts and `.env` files below it.
[[nodiscard]] Expected<LintInputs> find_inputs(const std::vector<std::string>& paths,
                                               const LintExclusions& exclusions);

/// Inspects each of the engine's running containers, and returns the replies as inputs.
[[nodiscard]] Expected<std::vector<linter::Input>> running_containers(const RunnerOptions& options);

}  // namespace mayfly::cli

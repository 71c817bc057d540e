#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command.hpp"
#include "lint/report/summary.hpp"

namespace mayfly::cli {

/// The flags of `mayfly lint` that decide what is found.
struct LintFlags {
  EngineFlags engine;
  std::vector<std::string> paths;
  std::vector<std::string> compose_files;
  linter::VariableSources variables;
  std::vector<std::string> excludes;
  std::vector<std::string> services;
  std::optional<std::string> baseline;
  std::optional<std::string> config;
  std::optional<std::string> known;
  std::optional<std::string> write_known;
  bool running = false;
};

/// Checks what the flags name, and applies the project's config and known findings.
[[nodiscard]] Expected<linter::Summary> run_lint(const LintFlags& flags);

}  // namespace mayfly::cli

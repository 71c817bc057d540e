#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lint/report/summary.hpp"
#include "mayfly/error.hpp"

namespace mayfly::linter {

constexpr std::string_view config_file_name = ".mayfly-lint.yaml";

/// A project's choices for the linter.
struct Config {
  std::string file{};  ///< It is empty if the project has none.
  /// The key is a rule's id. A rule with no severity is turned off.
  std::map<std::string, std::optional<Severity>> levels{};
  std::vector<std::string> exclude{};  ///< These globs start from the file's folder.
  std::optional<std::string> known{};  ///< The path of the file of known findings.
};

/// Fails with "invalid_config", and a message that has the file, the line and the cause.
[[nodiscard]] Expected<Config> parse_config(std::string_view bytes, const std::string& file);
/// The file can be at most 1MiB.
[[nodiscard]] Expected<Config> read_config(const std::string& path);

[[nodiscard]] std::optional<Severity> parse_severity(std::string_view name);

/// Whether the config leaves out a file or a folder.
[[nodiscard]] bool is_excluded_by(const Config& config, const std::string& path);

/// Whether a project can do nothing about a finding but fix it. Under a baseline, that holds for
/// what is looser than the baseline, and for a file that cannot be compared with it.
[[nodiscard]] bool is_enforced(const Finding& finding, bool has_baseline);

/// Gives each finding the level that the config sets, and suppresses those of a rule that is off.
void apply_levels(const Config& config, bool has_baseline, Summary& summary);

}  // namespace mayfly::linter

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lint/model.hpp"
#include "lint/sources.hpp"

namespace mayfly::linter {

/// Where a project's variables come from.
struct VariableSources {
  /// These files take the place of the project's `.env`. A later one wins.
  std::vector<std::string> env_files{};
  /// Whether the linting process's own environment is read. It wins over every file.
  bool use_environment = false;
};

/// What `docker compose` would be run with.
struct ComposeProject {
  /// The files to merge, in order. There is at least one, and its folder is the project's.
  std::vector<std::string> files;
  /// No include and no env file is followed out of this folder.
  std::string checked_folder;
  VariableSources variables{};
  /// The folder in which Compose is run, if it is not the project's. Its `.env` is read first.
  std::optional<std::string> start_folder{};
  /// Whether a service that has no image is taken for a part of one that another file completes.
  bool may_be_fragment = false;
};

/// Reads the services that Compose would start, with every profile enabled.
[[nodiscard]] Model from_compose(const ComposeProject& project, Sources& sources);

}  // namespace mayfly::linter

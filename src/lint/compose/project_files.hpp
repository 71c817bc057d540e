#pragma once

#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "lint/compose/budget.hpp"
#include "lint/compose/env_file.hpp"
#include "lint/model.hpp"
#include "lint/sources.hpp"
#include "lint/tree.hpp"

namespace mayfly::linter {

/// A path that a project names.
struct Reference {
  std::string what;  ///< Such as "include" or "env_file".
  Text path;         ///< As it is written.
  std::string folder;
  /// Whether the file can hold services or their settings, and not only variables for a container.
  bool may_hold_settings = true;
};

/// Opens the files of one project, and adds to its model whatever keeps one from being read.
class ProjectFiles {
 public:
  ProjectFiles(std::string checked_folder, Sources& sources, Model& model);

  [[nodiscard]] Model& model() { return model_; }
  [[nodiscard]] Budget& budget() { return budget_; }
  [[nodiscard]] bool exists(const std::string& path) const { return sources_.exists(path); }
  [[nodiscard]] bool is_in_checked_folder(const std::string& path) const;

  /// Returns the path to which a reference leads. If that is a URL or is not known, it is reported
  /// as not checked.
  [[nodiscard]] std::optional<std::string> resolve(const Reference& reference);
  /// Like resolve, and a path outside the checked folder is reported as not checked too.
  [[nodiscard]] std::optional<std::string> resolve_inside(const Reference& reference);

  /// Returns nullptr if the file cannot be read, and reports that at the given place.
  [[nodiscard]] SourceFile* open(const std::string& path, const Place& named_at);
  /// Returns no variables if the file cannot be read or parsed.
  [[nodiscard]] Variables read_variables(const std::string& path, const Place& named_at,
                                         const Lookup& outer, const Variables& earlier,
                                         EnvFormat format = EnvFormat::compose);

  /// Returns a description that lives as long as this object.
  [[nodiscard]] const TreeFile& describe(const SourceFile& file, const std::string& folder);

  void report_invalid(const Place& place, std::string message, std::string fix);
  /// The reason continues the sentence "the include is not checked, because".
  void report_unchecked(const Reference& reference, const std::string& reason, std::string fix);
  /// Files such as env files are often left out of a repository, so a missing one is only reported
  /// as not checked.
  void report_missing(const Reference& reference);

 private:
  std::string checked_folder_;
  Sources& sources_;
  Model& model_;
  Budget budget_;
  std::deque<TreeFile> tree_files_;  // A deque keeps its elements in place as it grows.
};

}  // namespace mayfly::linter

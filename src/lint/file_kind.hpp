#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "policy/yaml.hpp"

/// Pure functions that tell the files which the linter checks from other tools' files.
namespace mayfly::linter {

/// How the linter came to a file.
enum class Selection {
  /// The user named the file. If it is broken, that is a finding.
  named,
  /// The file was found in a folder, among other tools' files. If it is broken, that is a finding
  /// only if it looks like a kind of file that the linter checks.
  discovered,
};

enum class FileKind {
  policy,
  compose,
  old_compose,  ///< Compose's first format, with no `services` key, which Compose no longer reads.
  docker,       ///< A create body, or the output of `docker inspect`.
  shell,
  python,
  foreign,
};

/// Whether "compose" is a word of the file's name, as it is not in composer.json.
[[nodiscard]] bool has_compose_name(std::string_view path);
[[nodiscard]] bool has_yaml_or_json_name(std::string_view path);

/// Recognises a script by its extension, or else by the #! line at the start of its bytes.
[[nodiscard]] std::optional<FileKind> script_kind(std::string_view path, std::string_view start);

[[nodiscard]] FileKind kind_of_documents(const std::vector<yaml::NodePtr>& documents,
                                         std::string_view path, Selection selection);

/// Tells whether a file that cannot be parsed is a template, which another tool fills in.
[[nodiscard]] bool is_template(std::string_view bytes);

/// Tells whether a file that cannot be parsed was meant as a policy, a Compose file or a Docker
/// configuration. The bytes may be only the file's start.
[[nodiscard]] bool looks_checkable(std::string_view path, std::string_view bytes);

}  // namespace mayfly::linter

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "lint/model.hpp"

namespace mayfly::linter {

/// How the linter came to a file.
enum class Selection {
  /// The user named the file. If it is broken, that is a finding.
  named,
  /// The file was found in a folder, among other tools' files. If it is broken, that is a finding
  /// only if it looks like a kind of file that the linter checks.
  discovered,
};

/// Works out whether the bytes are a policy, a Compose file or a Docker configuration, and reads
/// them as that. Returns nullopt for any other kind of file.
[[nodiscard]] std::optional<Model> read_model(std::string_view bytes, const std::string& file,
                                              Selection selection);

}  // namespace mayfly::linter

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lint/compose/project.hpp"
#include "lint/file_kind.hpp"
#include "lint/model.hpp"
#include "lint/sources.hpp"

namespace mayfly::linter {

/// Something for the linter to check.
struct Input {
  std::string name;
  Selection selection = Selection::named;
  /// The input's bytes. If this is unset, `name` is a file that has not been read yet.
  std::optional<std::string> text{};
  /// The folder that no include may leave. If this is unset, it is the file's git work tree, or
  /// else the file's own folder.
  std::optional<std::string> checked_folder{};
  /// If there are any, exactly these Compose files are merged. The first is `name`.
  std::vector<std::string> compose_files{};
  /// If this is set, the input is a folder that was not entered, and this says why.
  std::optional<Unchecked> unentered{};
};

struct Reading {
  enum class Outcome {
    checked,
    foreign,    ///< It is another tool's YAML or JSON.
    unrelated,  ///< It is a script or an env file that was found in a folder and starts nothing.
  };

  Outcome outcome = Outcome::checked;
  Model model{};
};

/// Works out what kind of file the input is, and reads it as that. It fails only if a file that the
/// user named cannot be opened.
[[nodiscard]] Expected<Reading> read_model(const Input& input, const VariableSources& variables,
                                           Sources& sources);

}  // namespace mayfly::linter

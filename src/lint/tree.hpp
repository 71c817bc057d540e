#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lint/model.hpp"
#include "policy/yaml.hpp"

namespace mayfly::linter {

/// The file in which a value is written.
struct TreeFile {
  std::string name;
  std::string folder{};  ///< The folder from which the value starts, if it is a relative path.
};

/// A value of a Compose or Docker file. Unlike a YAML node, it can be changed and knows its file,
/// so values from several files can be merged into one tree.
struct Tree {
  using Kind = yaml::Node::Kind;

  Kind kind = Kind::null;
  const TreeFile* file = nullptr;  ///< It must outlive the tree.
  Position at{};
  std::string text{};
  std::shared_ptr<const Substitution> substitution{};
  std::vector<Tree> children{};  ///< A list's items, or a map's values.
  std::string key{};             ///< The value's key, if it is in a map.
  Position key_at{};

  [[nodiscard]] Place place() const { return {file->name, at, substitution}; }
  [[nodiscard]] bool is_map() const { return kind == Kind::map; }
  [[nodiscard]] bool is_list() const { return kind == Kind::list; }
  [[nodiscard]] bool is_scalar() const { return kind == Kind::scalar; }

  /// These two return a map's value for the key, or nullptr.
  [[nodiscard]] const Tree* find(std::string_view wanted) const;
  [[nodiscard]] Tree* find(std::string_view wanted);
  /// Removes a key from a map, and returns its value if it had one.
  [[nodiscard]] std::optional<Tree> take(std::string_view wanted);
};

/// Copies a YAML node as it is written.
[[nodiscard]] Tree to_tree(const yaml::Node& node, const TreeFile& file);

}  // namespace mayfly::linter

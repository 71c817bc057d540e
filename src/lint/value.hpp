#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lint/model.hpp"

namespace mayfly::linter {

/// A value in a Compose or Docker file, which may be absent. Reading a value of the wrong type adds
/// a problem to the file's model, and gives the same result as an absent value.
///
/// A Value is a view: its `File` and the YAML tree must outlive it.
class Value {
 public:
  enum class Dialect {
    compose,  ///< Text is interpolated, as in ${VAR:-default}.
    docker,   ///< Keys match in any case.
  };

  struct File {
    std::string name;
    Dialect dialect;
    Model& model;
  };

  /// A null node is absent, as is one with Compose's tag !reset. `key` names the value in messages.
  Value(const File& file, const yaml::Node* node, std::string key);

  /// Whether the value is present.
  explicit operator bool() const { return node_ != nullptr; }
  [[nodiscard]] bool is_map() const {
    return node_ != nullptr && node_->kind == yaml::Node::Kind::map;
  }
  [[nodiscard]] bool is_list() const {
    return node_ != nullptr && node_->kind == yaml::Node::Kind::list;
  }
  [[nodiscard]] const std::string& key() const { return key_; }
  [[nodiscard]] const File& file() const { return *file_; }
  /// The value must be present.
  [[nodiscard]] Place place() const { return {file_->name, node_->at}; }

  /// Looks a key up in a map. Lookups can be chained, because any key of an absent value is absent.
  [[nodiscard]] Value operator[](std::string_view key) const;
  /// Returns a list's items, a map's values, or a scalar as the only item. None of them is absent.
  [[nodiscard]] std::vector<Value> items() const;
  /// Returns a map's keys, or else the texts of `items()`.
  [[nodiscard]] std::vector<std::string> names() const;

  [[nodiscard]] std::string text() const;
  /// The value must be present.
  [[nodiscard]] Located<std::string> located_text() const { return {text(), place()}; }
  [[nodiscard]] bool is_true() const;

  // The `read` methods leave their target unchanged if the value is absent.
  void read(Located<bool>& target) const;
  void read(Located<std::string>& target) const;
  /// Reads a decimal number, and multiplies it by the scale.
  void read_number(Located<std::int64_t>& target, std::int64_t scale = 1) const;
  /// Reads a size in Docker's units.
  void read_size(Located<std::int64_t>& target) const;

  /// Adds the problem "KEY must be EXPECTED" to the model. The value must be present.
  void report_expected(const std::string& expected) const;

 private:
  template <class Parse>
  void read_limit(Located<std::int64_t>& target, const char* expected, Parse parse) const;

  const File* file_;
  const yaml::Node* node_;
  std::string key_;
};

/// Parses a number of bytes, with or without a unit, such as "512m" or "1024b".
[[nodiscard]] std::optional<std::int64_t> parse_docker_size(std::string_view text);

}  // namespace mayfly::linter

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "lint/model.hpp"
#include "lint/tree.hpp"

namespace mayfly::linter {

/// A value in a Compose or Docker file, which may be absent. Reading a value of the wrong type adds
/// a problem to the model, and gives the same result as an absent value.
///
/// A Value is a view: the tree and the model must outlive it.
class Value {
 public:
  enum class Keys {
    exact,     ///< As in Compose.
    any_case,  ///< As in Docker's API.
  };

  /// A null value is absent.
  Value(const Tree& tree, Model& model, Keys keys = Keys::exact);

  /// Whether the value is present.
  explicit operator bool() const { return tree_ != nullptr; }
  [[nodiscard]] bool is_map() const { return tree_ != nullptr && tree_->is_map(); }
  [[nodiscard]] bool is_list() const { return tree_ != nullptr && tree_->is_list(); }
  /// The value's key. An item of a list has the list's key.
  [[nodiscard]] std::string_view key() const { return key_; }

  // For these two, the value must be present.
  [[nodiscard]] Place place() const { return tree_->place(); }
  /// Returns the folder from which the value starts, if it is a relative path.
  [[nodiscard]] const std::string& folder() const { return tree_->file->folder; }

  /// Looks a key up in a map. Lookups can be chained, because any key of an absent value is absent.
  [[nodiscard]] Value operator[](std::string_view key) const;
  /// Returns a list's items, a map's values, or a scalar as the only item. None of them is absent.
  [[nodiscard]] std::vector<Value> items() const;
  /// Returns a map's keys with their places, including those whose value is null.
  [[nodiscard]] std::vector<Text> keys() const;

  [[nodiscard]] std::string text() const;
  /// An absent value gives an empty text with no place.
  [[nodiscard]] Text located_text() const;
  /// Whether the whole value is a variable that is not set.
  [[nodiscard]] bool is_unknown() const { return tree_ != nullptr && tree_->text == unknown_text; }
  /// An unknown value is not true.
  [[nodiscard]] bool is_true() const;

  // The `read` methods leave their target unchanged if the value is absent.
  void read(Located<bool>& target) const;
  void read(Text& target) const;
  /// Reads a number, and multiplies it by the scale.
  void read_number(Located<std::int64_t>& target, std::int64_t scale = 1) const;
  /// Reads a size in Docker's units.
  void read_size(Located<std::int64_t>& target) const;
  /// These two give 0 for an absent value.
  [[nodiscard]] Located<std::int64_t> number() const;
  [[nodiscard]] Located<std::int64_t> size() const;

  /// Adds the problem "KEY must be EXPECTED" to the model. The value must be present.
  void report_expected(const std::string& expected) const;

 private:
  [[nodiscard]] Value child(const Tree* tree) const;
  template <class Parse>
  void read_limit(Located<std::int64_t>& target, const char* expected, Parse parse) const;

  const Tree* tree_;
  Model* model_;
  Keys keys_;
  std::string_view key_;
};

}  // namespace mayfly::linter

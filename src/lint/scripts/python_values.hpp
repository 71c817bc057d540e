#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "lint/model.hpp"
#include "lint/scripts/python_source.hpp"

namespace mayfly::linter::scripts {

/// A value that lies deeper in brackets than this is not known.
constexpr int max_python_depth = 16;

struct PythonEntry;

/// What is known of a Python expression without running it.
struct PythonValue {
  enum class Kind { unknown, none, scalar, list, tuple, dict, call };

  Kind kind = Kind::unknown;
  /// A scalar is a string, a number, "True" or "False". Any other value is `unknown_text`, as is
  /// each field of an f-string.
  std::string text{unknown_text};
  std::size_t offset = 0;
  /// A call's function, without its module. Only docker-py's own types are read as calls.
  std::string_view function;
  /// The items of a list or a tuple, or a call's positional arguments. `*more` is an unknown item.
  std::vector<PythonValue> items;
  /// The entries of a dict, or a call's keyword arguments.
  std::vector<PythonEntry> entries;

  [[nodiscard]] bool is_sequence() const { return kind == Kind::list || kind == Kind::tuple; }
  /// Returns the value of the last entry with this key, or null.
  [[nodiscard]] const PythonValue* find(std::string_view key) const;
  /// Returns the argument that a call gives by this keyword or at this position, or null.
  [[nodiscard]] const PythonValue* argument(std::string_view keyword, std::size_t position) const;
  /// Whether `**more` or a key that is not literal can add any entry.
  [[nodiscard]] bool has_unknown_key() const;
};

/// The key and the value of `**more` are both unknown.
struct PythonEntry {
  PythonValue key;
  PythonValue value;
};

/// Reads the arguments of a call from the token `begin` up to the token `end`.
[[nodiscard]] PythonValue read_arguments(const PythonSource& source, std::size_t begin,
                                         std::size_t end);

}  // namespace mayfly::linter::scripts

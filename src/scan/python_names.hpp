#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "scan/hits.hpp"
#include "scan/tokens.hpp"

/// Reads Python's names, and knows which of them the scan watches.
namespace mayfly::scan::python {

/// Returns the name as Python reads it: full-width and mathematical letters become ASCII.
[[nodiscard]] std::string normalize_name(std::string_view name);

/// A name such as "a.b.c", normalized.
struct DottedName {
  std::string text;  ///< It is empty if there is no name at that place.
  std::size_t end;   ///< The index of the first token after the name.
};
[[nodiscard]] DottedName read_dotted_name(const Tokens& tokens, std::size_t start);

/// Returns "a" for "a.b.c".
[[nodiscard]] std::string first_component(const std::string& dotted_name);

/// Whether a name is that of a built-in function which the scan watches, such as "eval".
[[nodiscard]] bool is_watched_builtin(const std::string& name);
/// Whether a module, such as "os", has members that the scan watches.
[[nodiscard]] bool has_watched_members(const std::string& module);

/// Adds a hit at the token if the scan watches the full name. Returns whether it does.
bool report_if_watched(const std::string& full_name, const Token& token, std::vector<Hit>& hits);

}  // namespace mayfly::scan::python

#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "lint/compose/budget.hpp"
#include "lint/model.hpp"

namespace mayfly::linter {

/// A text in which variables have been substituted, or the value of a variable.
struct Expanded {
  std::string text;
  std::shared_ptr<const Substitution> substitution{};
};

using Variables = std::map<std::string, Expanded, std::less<>>;
/// Returns a variable's value, or nullptr if it is not set.
using Lookup = std::function<const Expanded*(std::string_view name)>;

[[nodiscard]] const Expanded* find_variable(const Variables& variables, std::string_view name);
/// The variables must outlive the result.
[[nodiscard]] Lookup lookup_in(const Variables& variables);

/// Expands $VAR, ${VAR}, ${VAR:-default} and their kin as Compose does. A variable that is not set
/// and has no default becomes `unknown_text`, except that HOME becomes "~" and PWD becomes ".".
[[nodiscard]] Expanded interpolate(std::string_view text, const Lookup& lookup, Budget& budget);

}  // namespace mayfly::linter

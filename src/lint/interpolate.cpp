#include "lint/interpolate.hpp"

#include <algorithm>

#include "base/braces.hpp"
#include "base/text.hpp"
#include "lint/model.hpp"

namespace mayfly::linter {
namespace {

// A default that is nested more deeply than this counts as unknown.
constexpr int max_depth = 16;

std::string expand(std::string_view text, int depth);

// Returns the variable's name at the start of the text. It may be empty.
std::string_view leading_name(std::string_view text) {
  std::size_t size = 0;
  while (size < text.size() && is_word(text.substr(size, 1), "_")) ++size;
  return text.substr(0, size);
}

std::string_view value_when_unset(std::string_view name) {
  return name == "HOME" ? "~" : unknown_text;
}

// Expands what stands between the braces of ${...}.
std::string expand_braced(std::string_view expression, int depth) {
  std::string_view modifier = expression.substr(leading_name(expression).size());
  if (modifier.starts_with(':')) modifier.remove_prefix(1);
  // ${VAR:+value} gives its value only if VAR is set, but that is the case worth checking.
  const bool has_value = modifier.starts_with('-') || modifier.starts_with('+');
  if (has_value && depth < max_depth) return expand(modifier.substr(1), depth + 1);
  return std::string(value_when_unset(expression));
}

std::string expand(std::string_view text, int depth) {
  std::string expanded;
  while (true) {
    const std::size_t dollar = text.find('$');
    expanded += text.substr(0, dollar);
    if (dollar == std::string_view::npos) return expanded;
    text.remove_prefix(dollar + 1);

    if (text.starts_with('{')) {
      const std::size_t closing = find_closing_brace(text);
      expanded += expand_braced(text.substr(1, closing - 1), depth);
      text.remove_prefix(std::min(closing + 1, text.size()));
    } else if (text.starts_with('$')) {
      // "$$" is an escaped dollar sign.
      expanded += '$';
      text.remove_prefix(1);
    } else {
      const std::string_view name = leading_name(text);
      expanded += name.empty() ? "$" : value_when_unset(name);
      text.remove_prefix(name.size());
    }
  }
}

}  // namespace

std::string interpolate(std::string_view text) { return expand(text, /*depth=*/0); }

}  // namespace mayfly::linter

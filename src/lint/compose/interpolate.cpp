#include "lint/compose/interpolate.hpp"

#include <algorithm>
#include <utility>

#include "base/braces.hpp"
#include "base/text.hpp"
#include "lint/secrets.hpp"

namespace mayfly::linter {
namespace {

// A default that is nested more deeply than this counts as unknown.
constexpr int max_default_depth = 16;

// Returns the variable's name at the start of the text. It may be empty.
std::string_view leading_name(std::string_view text) {
  if (text.empty() || contains("0123456789", text.substr(0, 1))) return "";
  std::size_t size = 0;
  while (size < text.size() && is_word(text.substr(size, 1), "_")) ++size;
  return text.substr(0, size);
}

std::string_view value_when_unset(std::string_view name) {
  if (name == "HOME") return "~";
  if (name == "PWD") return ".";
  return unknown_text;
}

// Takes the text after a dollar sign. If the braces do not pair up, Compose ends at the last one.
std::size_t end_of_expression(std::string_view text) {
  const std::size_t closing = find_closing_brace(text);
  return closing < text.size() ? closing : std::min(text.rfind('}'), text.size());
}

class Interpolation {
 public:
  Interpolation(const Lookup& lookup, Budget& budget) : lookup_(lookup), budget_(budget) {}

  std::string expand(std::string_view text, int depth) {
    std::string expanded;
    while (true) {
      const std::size_t dollar = text.find('$');
      expanded += text.substr(0, dollar);
      if (dollar == std::string_view::npos) return expanded;
      text.remove_prefix(dollar + 1);

      if (text.starts_with('{')) {
        const std::size_t closing = end_of_expression(text);
        expanded += expand_braced(text.substr(1, closing - 1), depth);
        text.remove_prefix(std::min(closing + 1, text.size()));
      } else if (text.starts_with('$')) {
        // "$$" is an escaped dollar sign.
        expanded += '$';
        text.remove_prefix(1);
      } else {
        const std::string_view name = leading_name(text);
        expanded += name.empty() ? "$" : use(name, lookup_(name));
        text.remove_prefix(name.size());
      }
    }
  }

  [[nodiscard]] std::shared_ptr<const Substitution> substitution() const {
    if (!has_secret_ || (first_ && first_->has_secret)) return first_;
    Substitution marked = first_ ? *first_ : Substitution{};
    marked.has_secret = true;
    return std::make_shared<const Substitution>(std::move(marked));
  }

 private:
  std::string_view use(std::string_view name, const Expanded* value) {
    if (value == nullptr) return value_when_unset(name);
    budget_.spend_on_text(value->text.size());
    if (!first_) first_ = value->substitution;
    if (value->substitution && value->substitution->has_secret) has_secret_ = true;
    return value->text;
  }

  // Expands what stands between the braces of ${...}.
  std::string expand_braced(std::string_view expression, int depth) {
    const std::string_view name = leading_name(expression);
    if (name.empty() || depth >= max_default_depth) return std::string(unknown_text);
    const Expanded* const value = lookup_(name);
    std::string_view modifier = expression.substr(name.size());
    bool counts_as_set = value != nullptr;
    if (modifier.starts_with(':')) {
      modifier.remove_prefix(1);
      // A variable that only passes on an unset one is empty to Compose.
      counts_as_set = counts_as_set && !value->text.empty() && value->text != unknown_text;
    }

    if (modifier.starts_with('+')) {
      if (!counts_as_set) return "";
      if (!first_) first_ = value->substitution;
      return expand(modifier.substr(1), depth + 1);
    }
    if (modifier.starts_with('-') && !counts_as_set) {
      std::string fallback = expand(modifier.substr(1), depth + 1);
      if (is_secret({std::string(name), fallback})) has_secret_ = true;
      return fallback;
    }
    return std::string(use(name, value));
  }

  const Lookup& lookup_;
  Budget& budget_;
  std::shared_ptr<const Substitution> first_;
  bool has_secret_ = false;
};

}  // namespace

const Expanded* find_variable(const Variables& variables, std::string_view name) {
  const auto found = variables.find(name);
  return found == variables.end() ? nullptr : &found->second;
}

Lookup lookup_in(const Variables& variables) {
  return [&variables](std::string_view name) { return find_variable(variables, name); };
}

Expanded interpolate(std::string_view text, const Lookup& lookup, Budget& budget) {
  budget.spend_on_text(text.size());
  if (!contains(text, "$")) return {std::string(text)};
  Interpolation interpolation(lookup, budget);
  std::string expanded = interpolation.expand(text, /*depth=*/0);
  return {std::move(expanded), interpolation.substitution()};
}

}  // namespace mayfly::linter

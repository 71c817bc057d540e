#include "lint/compose/env_file.hpp"

#include <unistd.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/text.hpp"
#include "lint/secrets.hpp"

namespace mayfly::linter {
namespace {

constexpr std::string_view no_break_space = "\xC2\xA0";

// Records where a variable is set, and whether it holds a secret.
Expanded assigned(std::string_view name, Expanded value, const std::string& file, int line) {
  const bool uses_secret = value.substitution && value.substitution->has_secret;
  Substitution origin{.variable = std::string(name),
                      .file = file,
                      .at = {line, 1},
                      .has_secret = uses_secret || is_secret({std::string(name), value.text})};
  value.substitution = std::make_shared<const Substitution>(std::move(origin));
  return value;
}

bool is_variable_name(std::string_view name) {
  return std::ranges::all_of(name, [](char letter) {
    const bool is_ascii = static_cast<unsigned char>(letter) < 0x80;
    return !is_ascii || is_word({&letter, 1}, "_.-[]\t");
  });
}

// Returns what a backslash and this letter stand for between double quotes.
std::string unescape(char letter) {
  constexpr std::string_view letters = "abfnrtv\\";
  constexpr std::string_view meanings = "\a\b\f\n\r\t\v\\";
  // The value is interpolated next, which turns this into one dollar sign.
  if (letter == '$') return "$$";
  const std::size_t index = letters.find(letter);
  if (index == std::string_view::npos) return {'\\', letter};
  return {meanings[index]};
}

class EnvParser {
 public:
  EnvParser(std::string_view text, const std::string& file, const Lookup& outer, Budget& budget)
      : rest_(text), file_(file), outer_(outer), budget_(budget) {}

  tl::expected<Variables, Problem> parse(EnvFormat format) {
    for (skip_to_statement(); !rest_.empty(); skip_to_statement()) {
      budget_.spend_on_values(1);
      if (format == EnvFormat::raw) {
        read_raw_statement();
      } else if (auto problem = read_statement()) {
        return tl::unexpected(std::move(*problem));
      }
    }
    return std::move(variables_);
  }

 private:
  std::string_view take(std::size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    line_ += static_cast<int>(std::ranges::count(taken, '\n'));
    return taken;
  }

  std::string_view take_rest_of_line() { return take(rest_.find('\n')); }

  void skip(std::string_view white_space) {
    take(rest_.find_first_not_of(white_space));
    while (rest_.starts_with(no_break_space)) {
      take(no_break_space.size());
      take(rest_.find_first_not_of(white_space));
    }
  }
  void skip_blanks() { skip(" \t\v\f\r"); }

  void skip_to_statement() {
    while (true) {
      skip(" \t\v\f\r\n");
      if (!rest_.starts_with('#')) return;
      take_rest_of_line();
    }
  }

  void set(std::string_view name, Expanded value, int line) {
    variables_.insert_or_assign(std::string(name), assigned(name, std::move(value), file_, line));
  }

  // A name that stands alone passes on the outer variable, if there is one.
  void inherit(std::string_view name) {
    const Expanded* const value = outer_(name);
    if (value == nullptr) return;
    budget_.spend_on_text(value->text.size());
    variables_.insert_or_assign(std::string(name), *value);
  }

  void read_raw_statement() {
    std::string_view statement = take_rest_of_line();
    if (statement.ends_with('\r')) statement.remove_suffix(1);
    const std::size_t equals = statement.find('=');
    if (equals == std::string_view::npos) {
      inherit(statement);
    } else {
      set(statement.substr(0, equals), {std::string(statement.substr(equals + 1))}, line_);
    }
  }

  std::optional<Problem> read_statement() {
    constexpr std::string_view keyword = "export";
    if (rest_.starts_with("export ") || rest_.starts_with("export\t")) {
      take(keyword.size());
      skip_blanks();
    }
    const int line = line_;
    const std::string_view name = trim(take(rest_.find_first_of("=:\n")));
    if (!is_variable_name(name)) {
      return Problem{{line, 1}, "this line is not NAME=value", "Correct it, or start it with #."};
    }
    if (rest_.empty() || rest_.starts_with('\n')) {
      inherit(name);
      return std::nullopt;
    }
    take(1);
    skip_blanks();
    std::optional<Expanded> value = take_value();
    if (!value) return Problem{{line, 1}, "this value's quote is never closed", "Close the quote."};
    set(name, std::move(*value), line);
    return std::nullopt;
  }

  std::optional<Expanded> take_value() {
    if (!rest_.starts_with('"') && !rest_.starts_with('\'')) {
      const std::string_view value = take_rest_of_line();
      return expand(trim(value.substr(0, value.find(" #"))));
    }
    const char mark = take(1).front();
    std::string value;
    while (!rest_.empty()) {
      const char letter = take(1).front();
      if (letter == mark) return mark == '"' ? expand(value) : Expanded{value};
      if (letter != '\\' || rest_.empty()) {
        value += letter;
        continue;
      }
      const char escaped = take(1).front();
      if (escaped == mark) {
        value += mark;
      } else {
        value += mark == '"' ? unescape(escaped) : std::string{'\\', escaped};
      }
    }
    return std::nullopt;
  }

  Expanded expand(std::string_view value) {
    const Lookup outer_then_own = [this](std::string_view name) {
      const Expanded* const found = outer_(name);
      return found != nullptr ? found : find_variable(variables_, name);
    };
    return interpolate(value, outer_then_own, budget_);
  }

  std::string_view rest_;
  int line_ = 1;
  const std::string& file_;
  const Lookup& outer_;
  Budget& budget_;
  Variables variables_;
};

}  // namespace

tl::expected<Variables, Problem> parse_env_file(std::string_view text, const std::string& file,
                                                EnvFormat format, const Lookup& outer,
                                                Budget& budget) {
  if (contains(text, std::string_view("\0", 1))) {
    return tl::unexpected(Problem{{}, "it has a NUL byte", "Save the file as UTF-8 text."});
  }
  budget.spend_on_text(text.size());
  return EnvParser(text, file, outer, budget).parse(format);
}

Variables process_variables() {
  Variables variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry;
    const std::size_t equals = assignment.find('=');
    if (equals == std::string_view::npos) continue;
    const std::string_view name = assignment.substr(0, equals);
    Expanded value{std::string(assignment.substr(equals + 1))};
    variables.emplace(name, assigned(name, std::move(value), /*file=*/"", /*line=*/1));
  }
  return variables;
}

}  // namespace mayfly::linter

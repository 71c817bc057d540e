#include "lint/compose/env_file.hpp"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "base/text.hpp"
#include "lint/secrets.hpp"

namespace mayfly::linter {
namespace {

// Compose takes for a space whatever Unicode does.
bool is_space(char32_t code) {
  constexpr std::u32string_view others =
      U" \t\n\v\f\r\x85\u00A0\u1680\u2028\u2029\u202F\u205F\u3000";
  const bool is_typographic = code >= U'\u2000' && code <= U'\u200A';
  return is_typographic || others.find(code) != std::u32string_view::npos;
}

std::string_view without_trailing_spaces(std::string_view text) {
  std::size_t end = 0;
  for (std::size_t at = 0; at < text.size();) {
    const CodePoint letter = first_code_point(text.substr(at));
    at += std::max<std::size_t>(letter.size, 1);
    if (letter.size == 0 || !is_space(letter.value)) end = at;
  }
  return text.substr(0, end);
}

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

constexpr std::size_t octal_escape_size = 4;

// Takes the text after a backslash. A zero and three octal digits are the code of a character.
std::optional<std::string> octal_escape(std::string_view text) {
  constexpr int octal = 8;
  if (text.size() < octal_escape_size || !text.starts_with('0')) return std::nullopt;
  const char* const end = text.data() + octal_escape_size;
  unsigned char code = 0;
  const auto [stop, error] = std::from_chars(text.data(), end, code, octal);
  if (error != std::errc() || stop != end || code == 0) return std::nullopt;
  if (code < 0x80) return std::string(1, static_cast<char>(code));
  // UTF-8 has two bytes for a code beyond ASCII.
  return std::string{static_cast<char>(0xC0 | (code >> 6)),
                     static_cast<char>(0x80 | (code & 0x3F))};
}

class EnvParser {
 public:
  EnvParser(std::string_view text, const std::string& file, const Lookup& outer,
            const Variables& earlier, Budget& budget)
      : rest_(text), file_(file), outer_(outer), earlier_(earlier), budget_(budget) {}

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

  // Skips the spaces within the line.
  void skip_blanks() {
    while (!rest_.empty() && !rest_.starts_with('\n')) {
      const CodePoint letter = first_code_point(rest_);
      if (letter.size == 0 || !is_space(letter.value)) return;
      take(letter.size);
    }
  }

  void skip_to_statement() {
    while (true) {
      skip_blanks();
      if (rest_.starts_with('#')) take_rest_of_line();
      if (!rest_.starts_with('\n')) return;
      take(1);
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
    const std::string_view name = without_trailing_spaces(take(rest_.find_first_of("=:\n")));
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
      return expand(without_trailing_spaces(value.substr(0, value.find(" #"))));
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
      if (const auto code = mark == '"' ? octal_escape(rest_) : std::nullopt) {
        value += *code;
        take(octal_escape_size);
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
    const Lookup lookup = [this](std::string_view name) {
      const Expanded* found = outer_(name);
      if (found == nullptr) found = find_variable(variables_, name);
      return found != nullptr ? found : find_variable(earlier_, name);
    };
    return interpolate(value, lookup, budget_);
  }

  std::string_view rest_;
  int line_ = 1;
  const std::string& file_;
  const Lookup& outer_;
  const Variables& earlier_;
  Budget& budget_;
  Variables variables_;
};

}  // namespace

std::string_view env_file_text(const SourceFile& file) {
  if (has_utf16_mark(file.bytes()) && file.text()) return *file.text();
  return without_utf8_mark(file.bytes());
}

tl::expected<Variables, Problem> parse_env_file(std::string_view text, const std::string& file,
                                                EnvFormat format, const Lookup& outer,
                                                Budget& budget, const Variables& earlier) {
  if (contains(text, std::string_view("\0", 1))) {
    return tl::unexpected(Problem{{}, "it has a NUL byte", "Save the file as UTF-8 text."});
  }
  budget.spend_on_text(text.size());
  return EnvParser(text, file, outer, earlier, budget).parse(format);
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

#include <algorithm>
#include <string>
#include <utility>

#include "base/braces.hpp"
#include "base/text.hpp"
#include "scan/python_magics.hpp"
#include "scan/tokens.hpp"

namespace mayfly::scan {
namespace {

using Kind = Token::Kind;

// Returns the size of a command's line. A backslash at its end continues it on the next line.
std::size_t command_size(std::string_view text) {
  std::size_t size = 0;
  while (size < text.size() && text[size] != '\n' && text[size] != '\r') {
    const std::string_view rest = text.substr(size);
    if (rest.starts_with("\\\r\n")) {
      size += 3;
    } else {
      size += rest.starts_with("\\\n") || rest.starts_with("\\\r") ? 2 : 1;
    }
  }
  return size;
}

// The lexer also reads the `!` and `%` lines that supervisor/python/_mayfly/syntax.py translates.
// Throughout, `nesting` is the number of f-string fields around the current place.
class PythonLexer {
 public:
  explicit PythonLexer(std::string_view source) : rest_(source) {}

  Tokens run() {
    read_cell(rest_);
    return std::move(tokens_);
  }

 private:
  // Consumes up to `count` bytes, and returns them.
  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  // Skips a backslash and the character or line break that it escapes.
  void skip_escape() { take(rest_.starts_with("\\\r\n") ? 3 : 2); }

  // Reads to the end of the source or, inside an f-string, to the end of one field's expression.
  void read_code(int nesting) {
    int open_brackets = 0;
    while (!rest_.empty()) {
      const char next = rest_[0];
      const bool ends_field = nesting > 0 && open_brackets == 0 && (next == '}' || next == ':');
      if (ends_field) return;
      if (next == '#') {
        take(rest_.find_first_of("\r\n"));
      } else if (next == '\n' || next == '\r') {
        const std::string_view line_break = take(1);
        if (open_brackets == 0 && nesting == 0) tokens_.add(Kind::line_end, line_break);
      } else if (next == '\\') {
        skip_escape();
      } else if (next == ' ' || next == '\t' || next == '\f') {
        take(1);
      } else if (next == '"' || next == '\'') {
        read_string(/*prefix=*/"", nesting);
      } else if (nesting == 0 && at_magic()) {
        read_magic(/*starts_cell=*/false);
      } else if (is_name_byte(next)) {
        read_word(nesting);
      } else {
        const bool opens = next == '(' || next == '[' || next == '{';
        const bool closes = next == ')' || next == ']' || next == '}';
        if (opens) ++open_brackets;
        if (closes && open_brackets > 0) --open_brackets;
        read_symbol();
      }
    }
  }

  // Reads a part of the source as a cell of its own, so that a quote in it cannot hide later code.
  void read_cell(std::string_view cell) {
    if (cell_depth_ > max_string_nesting) throw TooComplex(cell.data());
    ++cell_depth_;
    const std::string_view after = std::exchange(rest_, cell);
    take(rest_.find_first_not_of(" \t\r\n"));
    if (rest_.starts_with("%%")) read_magic(/*starts_cell=*/true);
    read_code(/*nesting=*/0);
    rest_ = after;
    --cell_depth_;
  }

  // In valid Python, "%" and "!=" always follow an operand.
  [[nodiscard]] bool at_magic() const {
    if (rest_[0] != '!' && rest_[0] != '%') return false;
    const std::size_t last = tokens_.size() - 1;
    if (tokens_.is(last, Kind::symbol)) return !tokens_.is_any(last, ")", "]", "}", ".");
    return tokens_.is(last, Kind::line_end) || tokens_.is(last, Kind::magic);
  }

  void read_magic(bool starts_cell) {
    const std::string_view line =
        take(starts_cell ? rest_.find_first_of("\r\n") : command_size(rest_));
    python::MagicCall call;
    call.name = line.substr(0, line[0] == '!' ? 1 : line.find_first_of(" \t\\"));
    call.arguments = line.substr(call.name.size());
    const std::string_view body = take(starts_cell ? rest_.size() : 0);

    const python::MagicEffect effect = python::effect_of(call);
    tokens_.add(Kind::magic, call.name, effect.rule);
    if (effect.code.empty()) {
      read_fields(call.arguments);
    } else {
      read_cell(effect.code);
    }
    if (starts_cell && effect.has_python_body) {
      tokens_.add(Kind::line_end, body.substr(0, 0));
      read_cell(body);
    }
  }

  // Reads the Python in a command's "{expression}" fields, which its quotes do not protect.
  void read_fields(std::string_view arguments) {
    const std::string_view after = rest_;
    while (!arguments.empty()) {
      std::size_t size = arguments.starts_with("{{") ? 2 : 1;
      if (size == 1 && arguments[0] == '{') {
        size = find_closing_brace(arguments);
        rest_ = arguments.substr(0, size);
        read_code(/*nesting=*/1);
      }
      arguments.remove_prefix(size);
    }
    rest_ = after;
  }

  // A comparison or := is one token, so that its "=" is not taken for an assignment.
  void read_symbol() {
    const bool has_two_characters =
        rest_.substr(1).starts_with('=') && contains("=!<>:", rest_.substr(0, 1));
    tokens_.add(Kind::symbol, take(has_two_characters ? 2 : 1));
  }

  void read_word(int nesting) {
    const std::size_t size = std::ranges::find_if_not(rest_, is_name_byte) - rest_.begin();
    const std::string_view word = take(size);
    const bool precedes_quote = rest_.starts_with('"') || rest_.starts_with('\'');
    if (precedes_quote && is_python_string_prefix(word)) {
      read_string(to_lower(word), nesting);
      return;
    }
    // The dot of "1." belongs to the number. As a token, it would make the next name an attribute.
    const bool is_number = is_digit(word[0]);
    if (is_number && rest_.starts_with('.')) take(1);
    tokens_.add(is_number ? Kind::other : Kind::name, word);
  }

  void read_string(const std::string& prefix, int nesting) {
    const bool is_triple_quoted = rest_.starts_with(std::string(3, rest_[0]));
    const std::string_view quote = take(is_triple_quoted ? 3 : 1);
    const bool has_fields = contains(prefix, "f") || contains(prefix, "t");
    const bool is_raw = contains(prefix, "r");
    const char* const start = rest_.data();
    while (!at_string_end(quote)) {
      if (has_fields) {
        read_formatted_piece(quote, is_raw, nesting);
      } else if (rest_[0] == '\\') {
        skip_escape();
      } else {
        take(1);
      }
    }
    tokens_.add(Kind::string, {start, rest_.data()});
    if (rest_.starts_with(quote)) take(quote.size());
  }

  // Reads one character, escape or field of an f-string or a t-string.
  void read_formatted_piece(std::string_view quote, bool is_raw, int nesting) {
    constexpr std::string_view named_character = "\\N{";
    if (!is_raw && rest_.starts_with(named_character)) {
      take(named_character.size());
    } else if (rest_[0] == '\\' && !rest_.starts_with("\\{")) {
      // A backslash does not escape a brace, so in "\{" the field still opens.
      skip_escape();
    } else if (rest_.starts_with("{{")) {
      take(2);
    } else if (rest_[0] == '{') {
      read_field(quote, nesting + 1);
    } else {
      take(1);
    }
  }

  // A string that is not triple-quoted ends with its line, even if it is not closed.
  [[nodiscard]] bool at_string_end(std::string_view quote) const {
    if (rest_.empty() || rest_.starts_with(quote)) return true;
    return quote.size() == 1 && (rest_[0] == '\n' || rest_[0] == '\r');
  }

  // Reads "{expression!r:format}". The format may contain fields of its own.
  void read_field(std::string_view quote, int nesting) {
    if (nesting > max_string_nesting) throw TooComplex(rest_.data());
    tokens_.add(Kind::other, take(1));
    read_code(nesting);
    // An empty token marks the end of the expression.
    tokens_.add(Kind::other, take(0));
    while (!at_string_end(quote) && rest_[0] != '}') {
      if (rest_[0] == '{') {
        read_field(quote, nesting + 1);
      } else {
        take(1);
      }
    }
    if (rest_.starts_with('}')) take(1);
  }

  std::string_view rest_;
  Tokens tokens_;
  int cell_depth_ = 0;
};

}  // namespace

Tokens python_tokens(std::string_view source) { return PythonLexer(source).run(); }

}  // namespace mayfly::scan

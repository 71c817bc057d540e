#include <algorithm>

#include "base/text.hpp"
#include "scan/tokens.hpp"

namespace mayfly::scan {
namespace {

using Kind = Token::Kind;

class Lexer {
 public:
  explicit Lexer(std::string_view source) : rest_(source) {}

  Tokens run() {
    code(0);
    return std::move(tokens_);
  }

 private:
  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  // To the end of the source or, inside an f-string, of one field's expression.
  void code(int nesting) {
    for (int brackets = 0; !rest_.empty();) {
      const char next = rest_[0];
      if (nesting > 0 && brackets == 0 && (next == '}' || next == ':')) return;
      if (next == '#') {
        take(rest_.find_first_of("\r\n"));
      } else if (next == '\n' || next == '\r') {
        const std::string_view end = take(1);
        if (brackets == 0 && nesting == 0) tokens_.add(Kind::line_end, end);
      } else if (next == '\\') {
        take(rest_.starts_with("\\\r\n") ? 3 : 2);
      } else if (next == ' ' || next == '\t' || next == '\f') {
        take(1);
      } else if (next == '"' || next == '\'') {
        string("", nesting);
      } else if (is_name_byte(next)) {
        word(nesting);
      } else {
        brackets = std::max(0, brackets + (contains("([{", {&next, 1})   ? 1
                                           : contains(")]}", {&next, 1}) ? -1
                                                                         : 0));
        tokens_.add(
            Kind::symbol,
            take(rest_.substr(1).starts_with('=') && contains("=!<>:", {&next, 1}) ? 2 : 1));
      }
    }
  }

  void word(int nesting) {
    const std::string_view text =
        take(std::ranges::find_if_not(rest_, is_name_byte) - rest_.begin());
    const bool is_prefix =
        text.size() <= 2 && text.find_first_not_of("rRbBuUfFtT") == std::string_view::npos;
    if (is_prefix && (rest_.starts_with('"') || rest_.starts_with('\'')))
      return string(to_lower(text), nesting);
    // As a number, "1." would hide that a name after it is no attribute.
    const bool number = text[0] >= '0' && text[0] <= '9';
    if (number && rest_.starts_with('.')) take(1);
    tokens_.add(number ? Kind::other : Kind::name, text);
  }

  void string(const std::string& prefix, int nesting) {
    const std::string_view quote = take(rest_.starts_with(std::string(3, rest_[0])) ? 3 : 1);
    const bool has_fields = contains(prefix, "f") || contains(prefix, "t");
    const std::string_view start = rest_;
    while (!at_end(quote)) {
      if (has_fields && !contains(prefix, "r") && rest_.starts_with("\\N{")) {
        take(3);
      } else if (rest_[0] == '\\') {
        take(rest_.starts_with("\\\r\n") ? 3 : has_fields && rest_.starts_with("\\{") ? 1 : 2);
      } else if (has_fields && rest_[0] == '{' && !rest_.starts_with("{{")) {
        field(quote, nesting + 1);
      } else {
        take(has_fields && rest_.starts_with("{{") ? 2 : 1);
      }
    }
    tokens_.add(Kind::string, start.substr(0, start.size() - rest_.size()));
    if (rest_.starts_with(quote)) take(quote.size());
  }

  [[nodiscard]] bool at_end(std::string_view quote) const {
    return rest_.empty() || rest_.starts_with(quote) ||
           (quote.size() == 1 && (rest_[0] == '\n' || rest_[0] == '\r'));
  }

  // "{expression!r:format}", where the format may have fields of its own.
  void field(std::string_view quote, int nesting) {
    if (nesting > max_string_nesting) throw TooComplex(rest_.data());
    tokens_.add(Kind::other, take(1));
    code(nesting);
    tokens_.add(Kind::other, rest_.substr(0, 0));
    while (!at_end(quote) && rest_[0] != '}') {
      if (rest_[0] == '{') {
        field(quote, nesting + 1);
      } else {
        take(1);
      }
    }
    if (rest_.starts_with('}')) take(1);
  }

  std::string_view rest_;
  Tokens tokens_;
};

}  // namespace

Tokens python_tokens(std::string_view source) { return Lexer(source).run(); }

}  // namespace mayfly::scan

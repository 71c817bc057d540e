#pragma once

#include <stdexcept>
#include <string_view>
#include <vector>

#include "policy/scan_rules.hpp"

namespace mayfly::scan {

struct Token {
  enum class Kind { name, symbol, string, other, line_end, magic };

  Kind kind = Kind::line_end;
  std::string_view text;  ///< It points into the source. A string's text omits the quotes.
  /// The rule that a magic breaks, if any. A magic is a notebook's "!", "%name" or "%%name".
  const ScanRule* rule = nullptr;
};

/// Thrown for a source that exceeds a limit. `at` points to the place in the source.
struct TooComplex : std::runtime_error {
  explicit TooComplex(const char* where)
      : std::runtime_error("code this long or this deeply nested"), at(where) {}
  const char* at;
};

constexpr std::size_t max_tokens = 1'000'000;
constexpr int max_string_nesting = 50;

/// A source's tokens. Comments are dropped, and the code inside f-strings and templates is kept.
/// The source must outlive them.
class Tokens {
 public:
  void add(Token::Kind kind, std::string_view text, const ScanRule* rule = nullptr) {
    if (tokens_.size() == max_tokens) throw TooComplex(text.data());
    tokens_.push_back({kind, text, rule});
  }
  [[nodiscard]] std::size_t size() const { return tokens_.size(); }
  /// Any index is valid. One outside the list, such as 0 - 1, gives a line end, so callers can look
  /// at a token's neighbours without checking bounds.
  [[nodiscard]] Token operator[](std::size_t at) const {
    return at < tokens_.size() ? tokens_[at] : Token{};
  }
  /// Whether the token is that word or symbol. A string with the same text does not count.
  [[nodiscard]] bool is(std::size_t at, std::string_view text) const {
    const Token token = (*this)[at];
    return token.text == text && token.kind != Token::Kind::string;
  }
  /// Whether the token is one of those words or symbols.
  template <class... Texts>
  [[nodiscard]] bool is_any(std::size_t at, const Texts&... texts) const {
    return (is(at, texts) || ...);
  }
  [[nodiscard]] bool is(std::size_t at, Token::Kind kind) const { return (*this)[at].kind == kind; }

 private:
  std::vector<Token> tokens_;
};

[[nodiscard]] inline bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

/// Whether the byte can be part of a name or a number. Every byte of a non-ASCII character can.
[[nodiscard]] inline bool is_name_byte(char byte) {
  const bool is_letter = (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z');
  return is_letter || is_digit(byte) || byte == '_' || static_cast<unsigned char>(byte) >= 0x80;
}

/// Whether the word can be the prefix of a string literal in Python, such as r, f or rb.
[[nodiscard]] inline bool is_python_string_prefix(std::string_view word) {
  return word.size() <= 2 && word.find_first_not_of("rRbBuUfFtT") == std::string_view::npos;
}

// Both lexers accept code that is not valid. They fail only by throwing TooComplex.
[[nodiscard]] Tokens python_tokens(std::string_view source);
[[nodiscard]] Tokens javascript_tokens(std::string_view source);

}  // namespace mayfly::scan

#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "policy/scan_rules.hpp"
#include "scan/names.hpp"

namespace mayfly::scan {

struct Token {
  enum class Kind { name, symbol, string, other, line_end };

  Kind kind = Kind::line_end;
  std::string_view text;  ///< A part of the source; for a string, what is between the quotes.
};

/// Thrown past the limits below, with the place.
struct TooComplex : std::runtime_error {
  explicit TooComplex(const char* where)
      : std::runtime_error("code this long or this deeply nested"), at(where) {}
  const char* at;
};

constexpr std::size_t max_tokens = 1'000'000;
constexpr int max_string_nesting = 50;

/// A source's tokens. Comments are dropped, and the code inside f-strings and templates is kept.
class Tokens {
 public:
  void add(Token::Kind kind, std::string_view text) {
    if (tokens_.size() == max_tokens) throw TooComplex(text.data());
    tokens_.push_back({kind, text});
  }
  [[nodiscard]] std::size_t size() const { return tokens_.size(); }
  /// Before the first and past the last there are line ends.
  [[nodiscard]] Token operator[](std::size_t at) const {
    return at < tokens_.size() ? tokens_[at] : Token{};
  }
  /// Whether it is that word or symbol.
  [[nodiscard]] bool is(std::size_t at, std::string_view text) const {
    return (*this)[at].text == text && (*this)[at].kind != Token::Kind::string;
  }
  [[nodiscard]] bool is(std::size_t at, Token::Kind kind) const { return (*this)[at].kind == kind; }

 private:
  std::vector<Token> tokens_;
};

[[nodiscard]] inline bool is_name_byte(char byte) {
  return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
         (byte >= '0' && byte <= '9') || byte == '_' || static_cast<unsigned char>(byte) >= 0x80;
}

/// Neither fails on code that is not valid; both throw TooComplex.
[[nodiscard]] Tokens python_tokens(std::string_view source);
[[nodiscard]] Tokens javascript_tokens(std::string_view source);

/// A use of something that a rule is about.
struct Hit {
  const ScanRule* rule;
  const char* at;
  std::string what;
};

[[nodiscard]] std::vector<Hit> python_hits(std::string_view source, Names& names);
[[nodiscard]] std::vector<Hit> javascript_hits(std::string_view source);

}  // namespace mayfly::scan

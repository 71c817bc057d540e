#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scan/tokens.hpp"

namespace mayfly::linter::scripts {

/// The tokens of a Python program, with its brackets paired and each f-string as one token.
/// The text must outlive it.
class PythonSource {
 public:
  static constexpr std::size_t none = std::string::npos;

  PythonSource(std::string_view text, const scan::Tokens& tokens);

  [[nodiscard]] std::string_view text() const { return text_; }
  [[nodiscard]] std::size_t size() const { return tokens_.size(); }
  /// Any index is valid. One outside the list gives a line end.
  [[nodiscard]] scan::Token operator[](std::size_t at) const;
  /// Whether the token is that word or symbol. A string with the same text does not count.
  [[nodiscard]] bool is(std::size_t at, std::string_view text) const;

  /// Returns the offset of a token in the text. A string starts at its prefix or its quote.
  [[nodiscard]] std::size_t offset_of(std::size_t at) const;
  /// Returns the letters before a string's quote, such as "f" or "rb".
  [[nodiscard]] std::string_view prefix_of(std::size_t at) const;
  /// Returns the index of one of the original tokens, or `none` if it lies inside an f-string.
  [[nodiscard]] std::size_t index_of(const scan::Token& token) const;

  /// Returns the other bracket of a pair, or `none`.
  [[nodiscard]] std::size_t partner_of(std::size_t at) const;
  /// Returns the nearest opening bracket around the token, or `none`.
  [[nodiscard]] std::size_t bracket_around(std::size_t at) const;
  /// Returns the index after the token or, for an opening bracket, after its partner.
  [[nodiscard]] std::size_t skip(std::size_t at) const;

 private:
  void pair_brackets();

  std::string_view text_;
  std::vector<scan::Token> tokens_;
  std::vector<std::size_t> partners_;
  std::vector<std::size_t> brackets_around_;
};

}  // namespace mayfly::linter::scripts

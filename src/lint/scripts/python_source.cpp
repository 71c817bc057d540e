#include "lint/scripts/python_source.hpp"

#include <algorithm>

namespace mayfly::linter::scripts {

PythonSource::PythonSource(std::string_view text, const scan::Tokens& tokens) : text_(text) {
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    const scan::Token token = tokens[at];
    // The tokens of an f-string's fields come before the string's own token.
    if (token.kind == scan::Token::Kind::string) {
      while (!tokens_.empty() && tokens_.back().text.data() >= token.text.data()) {
        tokens_.pop_back();
      }
    }
    tokens_.push_back(token);
  }
  pair_brackets();
}

void PythonSource::pair_brackets() {
  partners_.assign(size(), none);
  std::vector<std::size_t> open;
  for (std::size_t at = 0; at < size(); ++at) {
    brackets_around_.push_back(open.empty() ? none : open.back());
    if (tokens_[at].kind != scan::Token::Kind::symbol) continue;
    const char symbol = tokens_[at].text.front();
    if (symbol == '(' || symbol == '[' || symbol == '{') {
      open.push_back(at);
    } else if ((symbol == ')' || symbol == ']' || symbol == '}') && !open.empty()) {
      partners_[at] = open.back();
      partners_[open.back()] = at;
      open.pop_back();
    }
  }
}

scan::Token PythonSource::operator[](std::size_t at) const {
  return at < size() ? tokens_[at] : scan::Token{};
}

bool PythonSource::is(std::size_t at, std::string_view text) const {
  return at < size() && tokens_[at].kind != scan::Token::Kind::string && tokens_[at].text == text;
}

std::size_t PythonSource::offset_of(std::size_t at) const {
  if (at >= size()) return text_.size();
  const bool is_string = tokens_[at].kind == scan::Token::Kind::string;
  return (is_string ? prefix_of(at) : tokens_[at].text).data() - text_.data();
}

std::string_view PythonSource::prefix_of(std::size_t at) const {
  std::string_view before(text_.data(), tokens_[at].text.data());
  const bool is_triple_quoted = before.ends_with("'''") || before.ends_with("\"\"\"");
  before.remove_suffix(is_triple_quoted ? 3 : 1);
  std::size_t begin = before.size();
  while (begin > 0 && scan::is_name_byte(before[begin - 1])) --begin;
  // A word such as "if" or "else" can stand directly before a quote too.
  const std::string_view word = before.substr(begin);
  return scan::is_python_string_prefix(word) ? word : before.substr(before.size());
}

std::size_t PythonSource::index_of(const scan::Token& token) const {
  const auto start_of = [](const scan::Token& other) { return other.text.data(); };
  const auto found = std::ranges::lower_bound(tokens_, token.text.data(), {}, start_of);
  if (found == tokens_.end() || found->text.data() != token.text.data()) return none;
  return found - tokens_.begin();
}

std::size_t PythonSource::partner_of(std::size_t at) const {
  return at < size() ? partners_[at] : none;
}

std::size_t PythonSource::bracket_around(std::size_t at) const {
  return at < size() ? brackets_around_[at] : none;
}

std::size_t PythonSource::skip(std::size_t at) const {
  const std::size_t partner = partner_of(at);
  return partner != none && partner > at ? partner + 1 : at + 1;
}

}  // namespace mayfly::linter::scripts

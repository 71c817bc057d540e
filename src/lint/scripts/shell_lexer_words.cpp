#include <algorithm>
#include <string_view>

#include "base/text.hpp"
#include "lint/model.hpp"
#include "lint/scripts/script.hpp"
#include "lint/scripts/shell_lexer.hpp"
#include "lint/scripts/shell_programs.hpp"

namespace mayfly::linter::scripts {
namespace {

bool is_among(char byte, std::string_view bytes) {
  return bytes.find(byte) != std::string_view::npos;
}

bool is_variable_byte(char byte) { return is_word(std::string_view(&byte, 1), "_"); }

// Returns what stands for an expansion, which is given as it is written.
std::string_view replacement_for(std::string_view expansion) {
  constexpr std::size_t max_known_size = 16;
  // A comment in backticks is a way to put one inside a command of several lines.
  if (expansion.starts_with("`#") && !contains(expansion, "\n")) return "";
  if (expansion.size() > max_known_size) return unknown_text;
  if (is_one_of(expansion, "$HOME ${HOME} ${HOME:?}")) return "~";
  constexpr std::string_view working_folders =
      "$PWD,${PWD},${PWD:?},$(pwd),$(pwd -P),$(pwd -L),$( pwd ),`pwd`,`pwd -P`,`pwd -L`";
  return is_one_of(expansion, working_folders, ',') ? "." : unknown_text;
}

bool is_list_expansion(std::string_view expansion) {
  if (expansion == "$@" || expansion.starts_with("${@")) return true;
  return expansion.starts_with("${") && contains(expansion, "[@]");
}

}  // namespace

bool ShellLexer::at_process_substitution() const {
  return (peek() == '<' || peek() == '>') && peek(1) == '(';
}

bool ShellLexer::at_word_end() const {
  return at_end() || (is_among(peek(), " \t\n;&|()<>") && !at_process_substitution());
}

Word ShellLexer::read_word() {
  Word word;
  word.start = offset_of(at_);
  while (!at_word_end()) read_word_piece(word);
  return word;
}

void ShellLexer::copy_byte(Word& word) {
  if (at_end()) return;
  word.append(peek(), offset_of(at_));
  ++at_;
}

// Reads one byte, escape, quoted text or expansion outside double quotes.
void ShellLexer::read_word_piece(Word& word) {
  const std::size_t begin = at_;
  if (accept("\\")) {
    if (!accept("\n")) copy_byte(word);
  } else if (accept("'")) {
    read_single_quoted(word);
  } else if (accept("\"") || accept("$\"")) {
    read_double_quoted(word);
  } else if (accept("$'")) {
    read_ansi_c_quoted(word);
  } else if (peek() == '$') {
    read_dollar(word, /*is_quoted=*/false);
  } else if (peek() == '`') {
    read_backticks(word, /*is_quoted=*/false);
  } else if (accept("<(") || accept(">(")) {
    read_commands(/*is_substitution=*/true);
    append_expansion(begin, /*is_quoted=*/true, word);
  } else {
    copy_byte(word);
  }
}

// Reads one byte, escape or expansion inside double quotes or a heredoc.
void ShellLexer::read_quoted_piece(Word& word, std::string_view escapable) {
  if (accept("\\\n")) return;
  if (peek() == '$') {
    read_dollar(word, /*is_quoted=*/true);
  } else if (peek() == '`') {
    read_backticks(word, /*is_quoted=*/true);
  } else {
    if (peek() == '\\' && is_among(peek(1), escapable)) ++at_;
    copy_byte(word);
  }
}

void ShellLexer::read_single_quoted(Word& word) {
  const std::size_t end = source_->text.find('\'', at_);
  if (end == std::string::npos) throw Unreadable("a quote is not closed", offset_of(at_ - 1));
  word.append(*source_, at_, end);
  at_ = end + 1;
}

void ShellLexer::read_double_quoted(Word& word) {
  const std::size_t start = offset_of(at_ - 1);
  while (!accept("\"")) {
    if (at_end()) throw Unreadable("a quote is not closed", start);
    read_quoted_piece(word, "$`\"\\");
  }
}

// Reads the rest of $'...'. An escape that gives a character by its number is not known.
void ShellLexer::read_ansi_c_quoted(Word& word) {
  const std::size_t start = offset_of(at_ - 1);
  while (!accept("'")) {
    if (at_end()) throw Unreadable("a quote is not closed", start);
    const std::size_t begin = at_;
    if (accept("\\n")) {
      word.append('\n', offset_of(begin));
    } else if (accept("\\t")) {
      word.append('\t', offset_of(begin));
    } else if (accept("\\") && is_variable_byte(peek())) {
      ++at_;
      append_expansion(begin, /*is_quoted=*/true, word);
    } else {
      copy_byte(word);
    }
  }
}

void ShellLexer::read_dollar(Word& word, bool is_quoted) {
  const std::size_t begin = at_;
  if (accept("$(")) {
    read_commands(/*is_substitution=*/true);
  } else if (accept("${")) {
    read_braced_parameter();
  } else if (is_among(peek(1), "@*#?-$!0123456789")) {
    at_ += 2;
  } else if (is_variable_byte(peek(1))) {
    ++at_;
    while (is_variable_byte(peek())) ++at_;
  } else {
    copy_byte(word);
    return;
  }
  append_expansion(begin, is_quoted, word);
}

// Reads the rest of "${...}", in which a default value can have quotes and commands.
void ShellLexer::read_braced_parameter() {
  descend();
  const std::size_t start = offset_of(at_ - 2);
  Word ignored;
  while (!accept("}")) {
    if (at_end()) throw Unreadable("a brace is not closed", start);
    if (at_process_substitution()) ++at_;
    read_word_piece(ignored);
  }
  --context_->depth;
}

void ShellLexer::read_backticks(Word& word, bool is_quoted) {
  const std::size_t begin = at_;
  ++at_;
  const std::string_view escapable = is_quoted ? "$`\\\"" : "$`\\";
  Word inner;
  while (!accept("`")) {
    if (at_end()) throw Unreadable("a backtick is not closed", offset_of(begin));
    if (peek() == '\\' && is_among(peek(1), escapable)) ++at_;
    copy_byte(inner);
  }
  if (may_start_container(inner.text)) ShellLexer(inner, *context_).run();
  append_expansion(begin, is_quoted, word);
}

// Appends what stands for the expansion that starts at `begin` and has just been read.
void ShellLexer::append_expansion(std::size_t begin, bool is_quoted, Word& word) const {
  const std::string_view expansion = std::string_view(source_->text).substr(begin, at_ - begin);
  const std::string_view replacement = replacement_for(expansion);
  for (const char byte : replacement) word.append(byte, offset_of(begin));
  if (replacement != unknown_text) return;
  word.offsets.back() = static_cast<std::uint32_t>(offset_of(at_ - 1));
  if (!is_quoted) word.has_unquoted_expansion = true;
  if (is_list_expansion(expansion)) word.is_list = true;
}

}  // namespace mayfly::linter::scripts

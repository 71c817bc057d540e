#include "lint/scripts/shell_lexer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "lint/scripts/script.hpp"
#include "lint/scripts/shell_programs.hpp"

namespace mayfly::linter::scripts {
namespace {

// Whether a command can follow the word directly.
bool is_opening_keyword(std::string_view word) {
  return is_one_of(word, "if then elif else while until do ! {");
}

bool is_descriptor(std::string_view word) {
  return word.find_first_not_of("0123456789") == std::string_view::npos;
}

}  // namespace

ShellLexer::ShellLexer(const MappedText& source, ShellContext& context, bool is_stored)
    : source_(&source), context_(&context), is_stored_(is_stored) {
  context.bytes_read += source.text.size();
  if (context.bytes_read > max_bytes_read) {
    throw Unreadable("the scripts inside it are too long", offset_of(0));
  }
}

void ShellLexer::run() { read_commands(/*is_substitution=*/false); }

std::string_view ShellLexer::rest() const {
  return at_end() ? std::string_view() : std::string_view(source_->text).substr(at_);
}

char ShellLexer::peek(std::size_t ahead) const {
  return at_ + ahead < source_->text.size() ? source_->text[at_ + ahead] : '\0';
}

std::size_t ShellLexer::offset_of(std::size_t index) const {
  if (source_->offsets.empty()) return 0;
  return source_->offsets[std::min(index, source_->offsets.size() - 1)];
}

bool ShellLexer::accept(std::string_view text) {
  if (peek() != text.front() || !rest().starts_with(text)) return false;
  at_ += text.size();
  return true;
}

void ShellLexer::skip_blanks() {
  while (accept(" ") || accept("\t") || accept("\\\n")) {
  }
}

void ShellLexer::skip_comment() {
  at_ = std::min(source_->text.find('\n', at_), source_->text.size());
}

void ShellLexer::descend() {
  ++context_->depth;
  if (context_->depth <= max_shell_depth) return;
  throw Unreadable(fmt::format("it is nested more than {} levels deep", max_shell_depth),
                   offset_of(at_));
}

// Reads to the end of the source or, in a substitution, past the parenthesis that closes it.
void ShellLexer::read_commands(bool is_substitution) {
  descend();
  const std::size_t start = offset_of(at_);
  Level level;
  level.is_substitution = is_substitution;
  bool is_closed = false;
  while (!is_closed) {
    skip_blanks();
    if (at_end()) break;
    const bool is_redirection = peek() == '<' || peek() == '>' || rest().starts_with("&>");
    if (peek() == '#') {
      skip_comment();
    } else if (accept("\n")) {
      end_command(level);
      for (const Heredoc& heredoc : level.heredocs) read_heredoc(heredoc, is_substitution);
      level.heredocs.clear();
      level.first_heredoc_of_command = 0;
    } else if (is_redirection && !at_process_substitution()) {
      read_redirection(level);
    } else if (accept(";") || accept("&") || accept("|")) {
      end_command(level);
    } else if (peek() == '(') {
      open_parenthesis(level);
    } else if (accept(")")) {
      is_closed = close_parenthesis(level);
    } else {
      read_command_word(level);
    }
  }
  if (is_substitution && !is_closed) throw Unreadable("a parenthesis is not closed", start);
  end_command(level);
  --context_->depth;
}

void ShellLexer::open_parenthesis(Level& level) {
  end_command(level);
  // This is the second parenthesis of "((" or "$((".
  const bool is_arithmetic = at_ > 0 && source_->text[at_ - 1] == '(';
  if (is_arithmetic) ++level.arithmetic_blocks;
  level.blocks.push_back(is_arithmetic ? Block::arithmetic : Block::subshell);
  ++at_;
}

// Returns whether the parenthesis ends the substitution that is being read.
bool ShellLexer::close_parenthesis(Level& level) {
  end_command(level);
  if (level.blocks.empty()) return level.is_substitution;
  if (level.blocks.back() == Block::arithmetic) --level.arithmetic_blocks;
  // In a case statement, the parenthesis only ends a pattern.
  if (level.blocks.back() != Block::case_statement) level.blocks.pop_back();
  return false;
}

void ShellLexer::read_command_word(Level& level) {
  const std::size_t begin = at_;
  Word word = read_word();
  const std::string_view written = std::string_view(source_->text).substr(begin, at_ - begin);
  std::vector<Word>& words = level.command.words;

  if (written.ends_with('=') && accept("(")) {
    read_array();
    return;
  }
  const bool starts_redirection = (peek() == '<' || peek() == '>') && is_descriptor(written);
  // An expansion that is known to be empty leaves no word, unless it is quoted.
  const bool is_nothing = word.text.empty() && written.starts_with('`');
  if (starts_redirection || is_nothing) return;
  if (words.empty() && is_opening_keyword(written)) return;

  const bool is_in_case = !level.blocks.empty() && level.blocks.back() == Block::case_statement;
  if (words.empty() && written == "esac" && is_in_case) {
    level.blocks.pop_back();
  } else if (words.size() == 2 && words[0].text == "case" && written == "in") {
    level.blocks.push_back(Block::case_statement);
    words.clear();
  } else {
    add_word(std::move(word), level.command);
  }
}

void ShellLexer::add_word(Word word, Command& command) const {
  if (command.words.size() == max_command_words) {
    throw Unreadable(fmt::format("a command has more than {} words", max_command_words),
                     offset_of(at_));
  }
  command.words.push_back(std::move(word));
}

void ShellLexer::end_command(Level& level) {
  Command& command = level.command;
  if (level.first_heredoc_of_command < level.heredocs.size()) {
    level.heredocs.back().is_script = runs_its_input(command.words);
    level.first_heredoc_of_command = level.heredocs.size();
  }
  if (command.words.empty()) return;
  command.is_stored = is_stored_;
  context_->on_command(command);
  command.words.clear();
}

// Reads the items of "NAME=(...)", which can be the words of a command.
void ShellLexer::read_array() {
  const std::size_t start = offset_of(at_ - 1);
  Command items{.words = {}, .is_stored = true};
  std::size_t open_parentheses = 1;
  while (open_parentheses > 0) {
    skip_blanks();
    if (at_end()) throw Unreadable("a parenthesis is not closed", start);
    if (peek() == '#') {
      skip_comment();
    } else if (accept("(")) {
      ++open_parentheses;
    } else if (accept(")")) {
      --open_parentheses;
    } else if (at_word_end()) {
      ++at_;
    } else {
      add_word(read_word(), items);
    }
  }
  if (!items.words.empty()) context_->on_command(items);
}

void ShellLexer::read_redirection(Level& level) {
  Heredoc heredoc;
  heredoc.start = offset_of(at_);
  const bool is_here_string = accept("<<<");
  const bool is_heredoc = !is_here_string && accept("<<");
  // In arithmetic, "<<" is a shift.
  if (is_heredoc && level.arithmetic_blocks > 0) return;
  if (is_heredoc) {
    heredoc.strips_tabs = accept("-");
  } else if (!is_here_string) {
    // The operator's first byte can be followed by those of ">>", ">&", ">|", "<>" or "&>>".
    ++at_;
    while (accept(">") || accept("&") || accept("|")) {
    }
  }
  skip_blanks();
  const std::size_t begin = at_;
  // Of the target, only the commands that are substituted in it matter.
  static_cast<void>(read_word());
  if (!is_heredoc || at_ == begin) return;

  const std::string_view written = std::string_view(source_->text).substr(begin, at_ - begin);
  // A delimiter loses its quotes, but nothing in it is expanded.
  heredoc.delimiter = written;
  std::erase_if(heredoc.delimiter,
                [](char byte) { return byte == '\'' || byte == '"' || byte == '\\'; });
  heredoc.is_quoted = heredoc.delimiter.size() != written.size();
  if (level.heredocs.size() == max_command_words) {
    throw Unreadable("a line has too many heredocs", heredoc.start);
  }
  level.heredocs.push_back(std::move(heredoc));
}

MappedText ShellLexer::take_heredoc_body(const Heredoc& heredoc, bool is_in_substitution) {
  const std::string_view text = source_->text;
  MappedText body;
  while (!at_end()) {
    while (heredoc.strips_tabs && accept("\t")) {
    }
    const std::size_t line_end = std::min(text.find('\n', at_), text.size());
    const std::string_view line = text.substr(at_, line_end - at_);
    const std::size_t next_line = std::min(line_end + 1, text.size());
    if (line == heredoc.delimiter) {
      at_ = next_line;
      return body;
    }
    // Bash lets the parenthesis that closes a substitution follow the delimiter.
    if (is_in_substitution && line.starts_with(heredoc.delimiter) &&
        peek(heredoc.delimiter.size()) == ')') {
      at_ += heredoc.delimiter.size();
      return body;
    }
    body.append(*source_, at_, next_line);
    at_ = next_line;
  }
  throw Unreadable("a heredoc is not closed", heredoc.start);
}

void ShellLexer::read_heredoc(const Heredoc& heredoc, bool is_in_substitution) {
  MappedText body = take_heredoc_body(heredoc, is_in_substitution);
  if (!may_start_container(body.text)) return;
  if (!heredoc.is_quoted) {
    // The body is only text, but the substitutions in it are run.
    ShellLexer lexer(body, *context_);
    Word expanded;
    while (!lexer.at_end()) lexer.read_quoted_piece(expanded, "$`\\");
    body = std::move(expanded);
  }
  if (heredoc.is_script) ShellLexer(body, *context_).run();
}

}  // namespace mayfly::linter::scripts

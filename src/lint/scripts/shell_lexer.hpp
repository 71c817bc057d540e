#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "lint/scripts/shell_word.hpp"

namespace mayfly::linter::scripts {

/// How deep substitutions, heredocs and scripts in strings can lie in each other.
constexpr int max_shell_depth = 32;
constexpr std::size_t max_command_words = 50'000;
/// A script inside a script is read a second time. This bounds the bytes of all readings together.
constexpr std::size_t max_bytes_read = 24UL << 20U;

/// What the lexer of a file shares with the lexers of the scripts inside it.
struct ShellContext {
  /// It is called for each command, and may start another lexer with this context.
  std::function<void(const Command&)> on_command;
  int depth = 0;
  std::size_t bytes_read = 0;
};

/// Splits a POSIX or Bash script into its simple commands. It does not check the grammar. It throws
/// Unreadable for a quote, substitution or heredoc that is not closed, and at the limits above.
/// shell_lexer.cpp reads the commands, and shell_lexer_words.cpp reads their words.
class ShellLexer {
 public:
  /// The source has no CRLF line ends. It and the context must outlive the lexer.
  ShellLexer(const MappedText& source, ShellContext& context, bool is_stored = false);

  void run();

 private:
  /// A construct that gives ")" or "<<" another meaning.
  enum class Block { subshell, arithmetic, case_statement };

  struct Heredoc {
    std::string delimiter;
    std::size_t start = 0;  ///< The offset of its operator in the file.
    bool strips_tabs = false;
    bool is_quoted = false;
    bool is_script = false;  ///< Whether its command runs the body as a script.
  };

  /// The state of a whole script, or of one command substitution.
  struct Level {
    Command command;
    std::vector<Block> blocks;
    std::size_t arithmetic_blocks = 0;
    std::vector<Heredoc> heredocs;  ///< Those whose bodies start on the next line.
    std::size_t first_heredoc_of_command = 0;
    bool is_substitution = false;
  };

  [[nodiscard]] bool at_end() const { return at_ >= source_->text.size(); }
  [[nodiscard]] std::string_view rest() const;
  /// Returns a zero byte beyond the end.
  [[nodiscard]] char peek(std::size_t ahead = 0) const;
  [[nodiscard]] std::size_t offset_of(std::size_t index) const;
  /// Consumes the text if it comes next.
  bool accept(std::string_view text);
  void skip_blanks();
  void skip_comment();
  void descend();

  void read_commands(bool is_substitution);
  void open_parenthesis(Level& level);
  [[nodiscard]] bool close_parenthesis(Level& level);
  void read_command_word(Level& level);
  void add_word(Word word, Command& command) const;
  void end_command(Level& level);
  void read_array();
  void read_redirection(Level& level);
  void read_heredoc(const Heredoc& heredoc, bool is_in_substitution);
  [[nodiscard]] MappedText take_heredoc_body(const Heredoc& heredoc, bool is_in_substitution);

  [[nodiscard]] bool at_process_substitution() const;
  [[nodiscard]] bool at_word_end() const;
  [[nodiscard]] Word read_word();
  void copy_byte(Word& word);
  void read_word_piece(Word& word);
  void read_quoted_piece(Word& word, std::string_view escapable);
  void read_single_quoted(Word& word);
  void read_double_quoted(Word& word);
  void read_ansi_c_quoted(Word& word);
  void read_dollar(Word& word, bool is_quoted);
  void read_braced_parameter();
  void read_backticks(Word& word, bool is_quoted);
  void append_expansion(std::size_t begin, bool is_quoted, Word& word) const;

  const MappedText* source_;
  ShellContext* context_;
  bool is_stored_;
  std::size_t at_ = 0;
};

}  // namespace mayfly::linter::scripts

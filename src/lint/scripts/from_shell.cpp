#include <algorithm>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "lint/model.hpp"
#include "lint/scripts/docker_run.hpp"
#include "lint/scripts/script.hpp"
#include "lint/scripts/shell_lexer.hpp"
#include "lint/scripts/shell_programs.hpp"

namespace mayfly::linter {
namespace scripts {
namespace {

MappedText without_carriage_returns(std::string_view text) {
  MappedText mapped;
  mapped.text.reserve(text.size());
  mapped.offsets.reserve(text.size());
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool starts_crlf = text[at] == '\r' && text.substr(at).starts_with("\r\n");
    if (!starts_crlf) mapped.append(text[at], at);
  }
  return mapped;
}

// Returns where the value starts in a word such as "NAME=value" or "NAME+=value", or else 0.
std::size_t start_of_assigned_value(const Word& word) {
  const std::size_t equals = word.text.find('=');
  if (equals == std::string::npos || word.text.starts_with('-')) return 0;
  return is_word(std::string_view(word.text).substr(0, equals), "_+-") ? equals + 1 : 0;
}

// Splits the start of a word at its spaces, from the byte `begin` on.
std::vector<Word> leading_parts(const Word& word, std::size_t begin) {
  constexpr std::size_t max_prefix_size = 200;
  const std::size_t end = std::min(word.text.size(), begin + max_prefix_size);
  std::vector<Word> parts(1);
  for (std::size_t at = begin; at < end; ++at) {
    const char byte = word.text[at];
    if (byte == ' ' || byte == '\t' || byte == '\n') {
      if (!parts.back().text.empty()) parts.emplace_back();
    } else {
      parts.back().append(byte, word.offsets[at]);
    }
  }
  if (parts.back().text.empty()) parts.pop_back();
  return parts;
}

// Whether a word can come before the program in a command, but hardly in a sentence.
bool is_command_prefix(std::string_view word) {
  const bool starts_with_digit = word.find_first_of("0123456789") == 0 && !word.ends_with('.');
  const bool is_option = word.size() > 1 && word.starts_with('-');
  return starts_with_digit || is_option || word == unknown_text || contains(word, "=") ||
         is_one_of(word, "sudo exec env time timeout nohup command");
}

// Whether the word, from the byte `begin` on, starts like "docker run -" or "sudo docker run $X".
bool starts_with_run_command(const Word& word, std::size_t begin, std::string_view file_text) {
  if (!contains_any(word.text, "run create")) return false;
  const std::vector<Word> parts = leading_parts(word, begin);
  for (Words rest = parts; !rest.empty(); rest = rest.subspan(1)) {
    if (looks_like_run_command(rest, file_text)) return true;
    if (!is_command_prefix(rest.front().text)) break;
  }
  return false;
}

// Finds the containers in the commands that the lexer gives it.
class ShellReader {
 public:
  explicit ShellReader(Script& script) : script_(&script) {
    context_.on_command = [this](const Command& command) { read_command(command); };
  }
  ShellReader(const ShellReader&) = delete;
  ShellReader& operator=(const ShellReader&) = delete;

  void read() {
    const MappedText source = without_carriage_returns(script_->text());
    ShellLexer(source, context_).run();
  }

 private:
  // Any program can be a wrapper that runs its arguments, as sudo and a script's own retry function
  // do. So an engine's client is looked for in every word, unless the program only shows them.
  void read_command(const Command& command) {
    if (!std::ranges::any_of(command.words, has_run_verb)) return;
    Words words = command.words;
    std::size_t start = words.front().start;
    bool is_program = true;
    bool may_be_message = false;
    while (!words.empty()) {
      const Word& word = words.front();
      const bool may_be_prose = command.is_stored || may_be_message;
      std::size_t used = 1;
      if (const std::size_t value = start_of_assigned_value(word)) {
        read_stored_text(word, value);
      } else if (shows_arguments(word, is_program)) {
        return;
      } else if (const Words inner = script_arguments(words); !inner.empty()) {
        read_inner_script(inner, command.is_stored);
        used = inner.data() + inner.size() - words.data();
      } else if (const std::size_t count = read_container(words, start, may_be_prose)) {
        used = count;
        // What follows is the guest's command, which can start a container of its own.
        if (used < words.size()) start = words[used].start;
        is_program = true;
      } else if (is_program) {
        may_be_message = may_show_message(word);
        is_program = false;
      } else if (!may_be_message) {
        note_command_in_text(word);
      }
      words = words.subspan(used);
    }
  }

  static bool has_run_verb(const Word& word) {
    return contains(word.text, "run") || contains(word.text, "create");
  }

  static bool shows_arguments(const Word& word, bool is_program) {
    if (is_program) return treats_arguments_as_text(word);
    return word.text == "echo" || word.text == "printf";
  }

  std::size_t read_container(Words words, std::size_t start, bool may_be_prose) {
    if (may_be_prose && !looks_like_run_command(words, script_->text())) return 0;
    return read_run_command(words, start, *script_);
  }

  // Like eval and ssh, this joins the words with spaces before it reads them.
  void read_inner_script(Words words, bool is_stored) {
    MappedText joined;
    for (const Word& word : words) {
      if (!joined.text.empty()) joined.append(' ', word.start);
      joined.append(word, 0, word.text.size());
    }
    if (!contains_any(joined.text, "run create")) return;
    ShellLexer(joined, context_, is_stored).run();
  }

  // Reads the value of a variable or an alias, if it is a command that starts a container.
  void read_stored_text(const Word& assignment, std::size_t begin) {
    if (!starts_with_run_command(assignment, begin, script_->text())) return;
    MappedText value;
    value.append(assignment, begin, assignment.text.size());
    ShellLexer(value, context_, /*is_stored=*/true).run();
  }

  // A program that is given a whole command as one word may run it, or only show it.
  void note_command_in_text(const Word& word) {
    if (!starts_with_run_command(word, 0, script_->text())) return;
    script_->add_unchecked(
        {.message = "a command that starts a container is passed as text, and is not checked",
         .fix = "If the command is run, pass it as separate words, or to 'sh -c' or 'eval'."},
        script_->place_at(word.start));
  }

  Script* script_;
  ShellContext context_;
};

}  // namespace
}  // namespace scripts

Model from_shell(std::string_view text, const std::string& file) {
  if (!scripts::may_start_container(text)) return {};
  scripts::Script script(text, file);
  try {
    scripts::ShellReader(script).read();
  } catch (const scripts::Unreadable& failure) {
    if (script.has_containers() || scripts::mentions_run_command(text)) script.add_failure(failure);
  }
  return script.take_model();
}

}  // namespace mayfly::linter

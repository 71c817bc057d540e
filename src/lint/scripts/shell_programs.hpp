#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "lint/scripts/shell_word.hpp"

/// Pure functions that know what the programs in a shell command do with their arguments.
namespace mayfly::linter::scripts {

using Words = std::span<const Word>;

/// A quick test. If it fails, the text has no command that starts a container.
[[nodiscard]] bool may_start_container(std::string_view text);
/// Whether an engine's name has "run" or "create" soon after it, in the same command.
[[nodiscard]] bool mentions_run_command(std::string_view text);

/// Returns the word without the folders before its last slash.
[[nodiscard]] std::string_view program_name(const Word& word);
/// Returns how the expansion at the word's start is written in the file, in lower case and cut
/// short. The result is empty if the word starts with a literal.
[[nodiscard]] std::string leading_expansion(const Word& word, std::string_view file_text);
/// Returns "docker", "podman" or "nerdctl" if the first word names an engine's client, or else
/// nothing. A variable counts as "docker" if its name or the later words show that it holds one.
[[nodiscard]] std::string_view engine_named_by(Words words, std::string_view file_text);

/// Whether a command with this first word only shows, searches or compares its arguments.
[[nodiscard]] bool treats_arguments_as_text(const Word& program);
/// Whether the word has the name of a script's function for messages, such as "log_error".
[[nodiscard]] bool may_show_message(const Word& program);
/// Returns the words that make up the script which the first word runs, as in `sh -c SCRIPT`,
/// `eval SCRIPT` or `ssh HOST SCRIPT`. The result is empty for any other command.
[[nodiscard]] Words script_arguments(Words words);
/// Whether the command runs its standard input as a shell script.
[[nodiscard]] bool runs_its_input(Words words);

}  // namespace mayfly::linter::scripts

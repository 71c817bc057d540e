#include "lint/scripts/shell_programs.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "base/text.hpp"
#include "lint/model.hpp"
#include "lint/paths.hpp"
#include "lint/scripts/script.hpp"

namespace mayfly::linter::scripts {
namespace {

constexpr auto engine_names = std::to_array<std::string_view>({"docker", "podman", "nerdctl"});

// A variable holds an engine's client if it has one of these in its name or its default value.
constexpr auto engine_hints = std::to_array<std::string_view>(
    {"docker", "podman", "nerdctl", "container_engine", "container_runtime", "container_cli",
     "container_cmd", "container_command", "container_tool", "container_bin", "container_exe",
     "container_manager", "oci_bin", "oci_exe", "$engine", "${engine}"});

// A program's own options are looked at only this far, which keeps the work linear.
constexpr std::size_t max_program_options = 64;

bool has_engine_hint(std::string_view lower_case) {
  return std::ranges::any_of(engine_hints,
                             [&](std::string_view hint) { return contains(lower_case, hint); });
}

// Splits the name of a script's own function, such as "log::error". A long word is no such name.
std::vector<std::string> parts_of_name(std::string_view name) {
  constexpr std::size_t max_name_size = 64;
  if (name.size() > max_name_size) return {};
  std::vector<std::string> parts(1);
  for (const char letter : to_lower(name)) {
    if (letter == '_' || letter == ':') {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  std::erase(parts, "");
  return parts;
}

// Whether a name such as "docker_cmd" or "exec::nerdctl" says that it only calls the engine's
// client.
bool is_function_around(std::string_view engine, std::string_view name) {
  if (!contains(name, engine)) return false;
  const std::vector<std::string> parts = parts_of_name(name);
  return !parts.empty() && std::ranges::all_of(parts, [&](const std::string& part) {
    return part == engine || is_one_of(part, "run exec call do cmd cli sudo wrapper retry");
  });
}

// Hardly any program but an engine's client has these options.
bool is_typical_run_option(const Word& word) {
  return word.text.starts_with("--privileged") || word.text.starts_with("--security-opt") ||
         word.text.starts_with("--cap-add");
}

bool is_shell(std::string_view program) { return is_one_of(program, "sh bash dash ash ksh zsh"); }

bool switches_user(std::string_view program) {
  return program == "su" || program == "sg" || program == "runuser";
}

// Whether the word is a group of short options with this one in it, as "-ec" has 'c'.
bool has_short_option(const Word& word, char option) {
  const std::string& text = word.text;
  return text.starts_with('-') && !text.starts_with("--") && text.find(option) != std::string::npos;
}

// Returns the one word after -c, if there is one.
Words argument_of_option_c(Words words) {
  const std::size_t end = std::min(words.size(), max_program_options);
  for (std::size_t at = 1; at < end; ++at) {
    if (!has_short_option(words[at], 'c') && words[at].text != "--command") continue;
    std::size_t script = at + 1;
    while (script < end && words[script].text.starts_with('-')) ++script;
    return script < words.size() ? words.subspan(script, 1) : Words();
  }
  return {};
}

// Returns the words after ssh's options and its destination.
Words remote_command(Words words) {
  constexpr std::string_view options_with_value = "BbcDEeFIiJLlmOoPpQRSWw";
  bool has_destination = false;
  std::size_t at = 1;
  while (at < std::min(words.size(), max_program_options)) {
    const std::string& text = words[at].text;
    const bool is_option = text.starts_with('-');
    if (!is_option && has_destination) break;
    if (!is_option) has_destination = true;
    const bool takes_next = is_option && text.find_first_of(options_with_value) == text.size() - 1;
    at += takes_next ? 2 : 1;
  }
  return words.subspan(std::min(at, words.size()));
}

// Whether a shell, which is the first word, is given no script but its standard input.
bool shell_reads_input(Words words) {
  const Words arguments = words.subspan(1);
  for (const Word& word : arguments) {
    if (has_short_option(word, 's')) return true;
    const bool is_option = word.text.starts_with('-') || word.text == "pipefail";
    if (!is_option) return false;
  }
  return true;
}

}  // namespace

bool may_start_container(std::string_view text) {
  if (!contains(text, "run") && !contains(text, "create")) return false;
  return has_engine_hint(to_lower(text));
}

bool mentions_run_command(std::string_view text) {
  constexpr std::size_t max_distance = 120;
  const std::string lower_case = to_lower(text);
  for (const std::string_view hint : engine_hints) {
    std::size_t at = lower_case.find(hint);
    while (at != std::string::npos) {
      at += hint.size();
      const std::string_view near = std::string_view(lower_case).substr(at, max_distance);
      const bool is_continued = contains(near, "\\\n") || contains(near, "\\\r\n");
      const std::string_view line = is_continued ? near : near.substr(0, near.find('\n'));
      if (contains(line, "run") || contains(line, "create")) return true;
      at = lower_case.find(hint, at);
    }
  }
  return false;
}

std::string_view program_name(const Word& word) { return file_name_of(word.text); }

std::string leading_expansion(const Word& word, std::string_view file_text) {
  constexpr std::size_t max_size = 100;
  if (!word.text.starts_with(unknown_text)) return "";
  const std::size_t first = word.offsets.front();
  const std::size_t last = word.offsets[unknown_text.size() - 1];
  return to_lower(file_text.substr(first, std::min(last + 1 - first, max_size)));
}

std::string_view engine_named_by(Words words, std::string_view file_text) {
  const Word& word = words.front();
  if (word.text == unknown_text) {
    const std::string expansion = leading_expansion(word, file_text);
    if (contains_any(expansion, "compose machine buildx")) return "";
    const Words arguments = words.first(std::min(words.size(), max_program_options));
    const bool is_evident =
        has_engine_hint(expansion) || std::ranges::any_of(arguments, is_typical_run_option);
    return is_evident ? "docker" : "";
  }
  std::string_view program = program_name(word);
  if (program == "nvidia-docker" || program == "docker.io") return "docker";
  if (program == "podman-remote") return "podman";
  constexpr std::string_view windows_ending = ".exe";
  if (program.ends_with(windows_ending)) program.remove_suffix(windows_ending.size());
  for (const std::string_view engine : engine_names) {
    if (program == engine || is_function_around(engine, program)) return engine;
  }
  return "";
}

bool treats_arguments_as_text(const Word& program) {
  return is_one_of(
      program_name(program),
      ": [ [[ test for select grep egrep sed awk man which type help echo printf print "
      "logger");
}

bool may_show_message(const Word& program) {
  return std::ranges::any_of(parts_of_name(program_name(program)), [](const std::string& part) {
    return is_one_of(part,
                     "echo print log info warn warning error err die fail fatal abort debug msg "
                     "message say note notice usage ok pass success");
  });
}

Words script_arguments(Words words) {
  const std::string_view program = program_name(words.front());
  if (program == "eval" || program == "watch") return words.subspan(1);
  if (program == "ssh") return remote_command(words);
  if (program == "trap" && words.size() > 1) return words.subspan(1, 1);
  const bool takes_option_c =
      is_shell(program) || switches_user(program) || program == "flock" || program == "script";
  return takes_option_c ? argument_of_option_c(words) : Words();
}

bool runs_its_input(Words words) {
  for (std::size_t at = 0; at < std::min(words.size(), max_program_options); ++at) {
    const std::string_view program = program_name(words[at]);
    if (program == "cat" || program == "tee") return false;
    if (is_shell(program)) return shell_reads_input(words.subspan(at));
    if (switches_user(program)) return argument_of_option_c(words.subspan(at)).empty();
    if (program != "ssh") continue;
    // A variable before the destination can hold options, so a later one can be the destination.
    const Words command = remote_command(words.subspan(at));
    const auto needs_no_command = [](const Word& word) {
      const std::string& text = word.text;
      const bool is_shell_line = text.starts_with("bash") || text.starts_with("sudo bash");
      return text.starts_with(unknown_text) || contains(text, "@") || is_shell_line;
    };
    if (std::ranges::all_of(command, needs_no_command)) return true;
  }
  return false;
}

}  // namespace mayfly::linter::scripts

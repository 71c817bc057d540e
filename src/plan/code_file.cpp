#include "plan/code_file.hpp"

#include <algorithm>
#include <filesystem>
#include <initializer_list>

#include "base/text.hpp"

namespace mayfly {
namespace {

using Words = std::vector<std::string>;

std::string program_name_of(const Words& command) {
  return std::filesystem::path(command.front()).filename();
}

bool has_word(const Words& command, const std::string& word) {
  return std::ranges::find(command, word) != command.end();
}

// Whether the file is the command's last word, and none of these options changes how it is run.
bool runs_as_script(const Commands& commands, std::initializer_list<std::string_view> other_modes) {
  for (const std::string& word : commands.run) {
    for (const std::string_view option : other_modes) {
      if (word.starts_with(option)) return false;
    }
  }
  return commands.run.back() == commands.code_file;
}

// Whether a compiler's argument means the same in any working directory.
bool is_same_in_any_folder(std::string_view argument) {
  if (argument.starts_with('/')) return true;
  if (!argument.starts_with('-')) return false;
  for (const std::string_view option : {"-I", "-L", "-B", "-T", "-i", "--include"}) {
    if (argument.starts_with(option)) return argument.substr(option.size()).starts_with('/');
  }
  return true;
}

// Whether the commands compile only the code's file, into a program that `run` names.
bool is_plain_c_build(const Commands& commands) {
  const Words& compile = commands.compile;
  if (!is_one_of(program_name_of(compile), "gcc g++ cc c++ clang clang++")) return false;
  const std::string output = compiler_output_of(commands);
  if (output.empty() || contains(output, "/")) return false;
  if (!has_word(commands.run, "./" + output)) return false;
  return std::all_of(compile.begin() + 1, compile.end(), [&](const std::string& word) {
    return word == commands.code_file || word == output || is_same_in_any_folder(word);
  });
}

bool runs_node_script(const Commands& commands) {
  if (!commands.is_node || !commands.code_file.ends_with(".js")) return false;
  return runs_as_script(
      commands, {"--import", "--loader", "--experimental-loader", "--test", "--watch", "--check"});
}

}  // namespace

CodeReader code_reader_of(const Commands& commands) {
  if (!commands.compile.empty()) {
    return is_plain_c_build(commands) ? CodeReader::c_compiler : CodeReader::unknown;
  }
  if (commands.runs_module) return CodeReader::module_engine;
  if (commands.uses_bootstrap && runs_as_script(commands, {"-m", "-c"})) return CodeReader::python;
  if (runs_node_script(commands)) return CodeReader::node;
  if (!has_word(commands.run, commands.code_file)) return CodeReader::unknown;
  const bool runs_bash_script =
      program_name_of(commands.run) == "bash" && !has_word(commands.run, "-c");
  return runs_bash_script ? CodeReader::bash : CodeReader::other_interpreter;
}

std::string compiler_output_of(const Commands& commands) {
  const Words& compile = commands.compile;
  const auto option = std::ranges::find(compile, "-o");
  if (option == compile.end() || option + 1 == compile.end()) return "";
  return *(option + 1);
}

}  // namespace mayfly

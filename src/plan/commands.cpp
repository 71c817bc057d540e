#include "plan/commands.hpp"

#include <filesystem>

#include "base/text.hpp"
#include "plan/code_file.hpp"
#include "plan/sandbox_spec.hpp"
#include "policy/runtime_traits.hpp"
#include "policy/wasi.hpp"

namespace mayfly {
namespace {

bool is_python(const Language& language) {
  return language.compile.empty() && is_python_program(language.run.front());
}

// With the flag -I, -E or -S, Python does not import the bootstrap from PYTHONPATH.
bool skips_bootstrap(const Language& language) {
  for (std::size_t index = 1; index < language.run.size(); ++index) {
    const std::string& argument = language.run[index];
    if (argument == language.file) break;
    if (!argument.starts_with('-') || argument.starts_with("--")) continue;
    // What follows one of these letters is its value, as in -Wignore::SyntaxWarning.
    const std::string flags = argument.substr(0, argument.find_first_of("WXcm"));
    if (flags.find_first_of("IES") != std::string::npos) return true;
  }
  return false;
}

Syntax syntax_of(const Language& language) {
  const std::string ending = std::filesystem::path(language.file).extension();
  if (ending == ".py") return Syntax::python;
  if (is_one_of(ending, ".js .cjs .mjs")) return Syntax::javascript;
  if (is_one_of(ending, ".sh .bash")) return Syntax::shell;
  if (is_one_of(ending, ".c .cc .cpp .cxx")) return Syntax::c_or_cpp;
  return Syntax::other;
}

bool is_node(const Language& language) {
  const std::string program = std::filesystem::path(language.run.front()).filename();
  return program == "node" || program == "nodejs";
}

}  // namespace

bool is_python_program(const std::string& path) {
  const std::string program = path.substr(path.rfind('/') + 1);
  return program.starts_with("python") || program.starts_with("pypy");
}

// supervisor/python/sitecustomize.py knows the last argument, and provides the function.
std::vector<std::string> inline_code_command(const std::string& python) {
  return {python, "-c", "vars(__import__('sys')).pop('_mayfly_run')()", "--await-code"};
}

Commands commands_for(const PolicySpec& policy, const Language& language) {
  Commands commands{language.file, language.compile, language.run, language.preload};
  commands.is_python = is_python(language);
  commands.uses_bootstrap = commands.is_python && !skips_bootstrap(language);
  commands.syntax = syntax_of(language);
  commands.is_node = is_node(language);
  // An object file can be as large as the program. Unlike /tmp, this folder has the workspace's
  // size.
  if (!policy.env.contains("TMPDIR")) commands.compile_env["TMPDIR"] = home_folder;
  commands.runs_module = runs_modules(policy);
  if (commands.runs_module) commands.run = wasi::with_variables(commands.run, policy.env);
  // Python starts before its code is known, so its command always names the same place.
  if (code_reader_of(commands) == CodeReader::python) {
    commands.code_file = std::filesystem::path(code_folder) / language.file;
    commands.run.back() = commands.code_file;
  }
  return commands;
}

CommandLine compile_command(const Commands& commands, const Environment& env) {
  // A module's compiler is native code on the host's kernel, so the guest sets none of its
  // variables.
  Environment variables = commands.runs_module ? Environment() : env;
  variables.insert(commands.compile_env.begin(), commands.compile_env.end());
  return {commands.compile, entries_of(variables)};
}

CommandLine run_command(const Commands& commands, const Environment& env) {
  if (commands.runs_module) return {wasi::with_variables(commands.run, env)};
  return {commands.run, entries_of(env)};
}

}  // namespace mayfly

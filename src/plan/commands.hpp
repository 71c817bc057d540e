#pragma once

#include <string>
#include <vector>

#include "policy/spec.hpp"

namespace mayfly {

/// The languages that mayfly treats in a way of their own. The ending of the code's file tells
/// them.
enum class Syntax { other, python, javascript, shell, c_or_cpp };

/// How one language's code is compiled and run under a policy.
struct Commands {
  std::string code_file;             ///< The code's file, as the commands name it.
  std::vector<std::string> compile;  ///< Empty if the language has no compile step.
  std::vector<std::string> run;
  std::vector<std::string> preload;  ///< The Python modules to import before the code arrives.
  bool is_python = false;
  /// Whether `run` is a Python that imports mayfly's bootstrap, and so can start before its code.
  bool uses_bootstrap = false;
  /// Whether `run` is a WebAssembly engine, which takes the guest's variables as arguments.
  bool runs_module = false;
  /// Where an interpreter waits for its code. Empty means the workspace.
  std::string directory{};
  Syntax syntax = Syntax::other;
  bool is_node = false;
  /// The variables that the compile step gets, unless a request sets them.
  Environment compile_env{};
  /// Whether the waiting Python is restored from a checkpoint, together with its sandbox.
  bool is_restored = false;

  bool operator==(const Commands&) const = default;
};

/// A program with its arguments, and the variables that it gets beside the sandbox's own.
struct CommandLine {
  std::vector<std::string> argv;
  std::vector<std::string> env{};  ///< Each entry is NAME=value.
};

[[nodiscard]] Commands commands_for(const PolicySpec& policy, const Language& language);

/// Whether the program's name is that of a Python interpreter.
[[nodiscard]] bool is_python_program(const std::string& path);
/// The command of a Python that waits for the code of `python -c CODE`, as its first argument.
[[nodiscard]] std::vector<std::string> inline_code_command(const std::string& python);

/// These two apply a request's variables to a step.
[[nodiscard]] CommandLine compile_command(const Commands& commands, const Environment& env);
[[nodiscard]] CommandLine run_command(const Commands& commands, const Environment& env);

}  // namespace mayfly

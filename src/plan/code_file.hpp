#pragma once

#include <string>

#include "plan/commands.hpp"

/// The code's file is kept out of the workspace wherever mayfly understands the language's
/// commands well enough to make the program behave as if the file were there.
namespace mayfly {

/// The folder of the code's file and of the compiled program. It is as large as the workspace.
/// supervisor/python/sitecustomize.py knows its name.
constexpr const char* code_folder = "/home/user/.mayfly-code";
/// The same in a session, whose client may work in the home folder.
constexpr const char* session_code_folder = "/tmp/.mayfly-code";

/// What reads the code's file.
enum class CodeReader {
  python,
  node,
  bash,
  module_engine,
  c_compiler,
  /// Another program that has the file as an argument. It may look for more files beside that one.
  other_interpreter,
  /// Commands that work only with the file in their working directory, as far as mayfly can tell.
  unknown,
};

[[nodiscard]] CodeReader code_reader_of(const Commands& commands);

/// The name that follows `-o` in the compile command, or nothing.
[[nodiscard]] std::string compiler_output_of(const Commands& commands);

}  // namespace mayfly

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "grading/form.hpp"
#include "mayfly/grade.hpp"
#include "plan/commands.hpp"

/// These functions turn a solution and a case into a program. They do no I/O.
namespace mayfly::grading {

/// All that goes into the sandbox for one case, beside its stdin and arguments and the request's
/// files. No expected output or value is among it.
struct CaseProgram {
  std::string source;
  std::vector<File> files{};       ///< A path may be absolute.
  std::vector<std::string> env{};  ///< Each entry is NAME=value.
  /// The program writes this file once it has run to its end. A call's value is in it, as JSON. It
  /// is empty for a case that is judged by its output.
  std::string answer_path{};
};

[[nodiscard]] bool supports(const Commands& commands, Form form);

/// `secret` becomes a part of the answer file's name, so that no solution can simply write it.
[[nodiscard]] CaseProgram program_for(const Case& given, std::string_view solution,
                                      const Commands& commands, std::string_view secret);

/// Lists modules that a Python solution's cases are likely to import, and that can be imported once
/// for all of them with no effect on any.
[[nodiscard]] std::vector<std::string> likely_imports(const GradeRequest& request);

}  // namespace mayfly::grading

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "mayfly/error.hpp"
#include "mayfly/finding.hpp"
#include "mayfly/request.hpp"

namespace mayfly {

/// One test of a solution. It is a call if `call` is set, an appended test if `test` is set, and
/// otherwise a run whose output is compared. docs/grading.md describes the three forms.
struct Case {
  std::string name{};  ///< Empty means the case's number, counting from 1.
  std::string stdin_data{};
  std::vector<std::string> args{};
  /// It may be left out only where a checker judges the output.
  std::optional<std::string> expected_stdout{};
  std::string call{};            ///< The name of a function, or "Class.method".
  std::string arguments = "[]";  ///< The call's arguments, as the text of a JSON array.
  std::string expected{};        ///< The value that the call must return, as JSON text.
  std::string test{};            ///< Code that follows the solution, and must run to its end.
};

/// How a program's output is held against the expected one.
enum class Comparison {
  lines,   ///< White space at a line's end and empty last lines do not count.
  tokens,  ///< Only the words count, and not the white space between them.
  exact,
};

/// A program that judges an output. Its arguments are the paths of the input, the expected output
/// and the actual output, and it accepts by exiting with 0.
struct Checker {
  std::string code{};
  std::string language{};  ///< Empty means Python.
};

/// One solution, and the cases to try it on.
struct GradeRequest {
  /// Its limits hold for each case. It has no input or arguments, because the cases give those.
  Request solution{};
  std::vector<Case> cases{};
  Comparison compare = Comparison::lines;
  /// Numbers match if they differ by at most this much, absolutely or relatively.
  std::optional<double> tolerance{};
  /// It takes the place of `compare`, and runs in a sandbox of its own.
  std::optional<Checker> checker{};
  bool stop_at_first_failure = false;
};

/// The status of a case or of a whole grade. Expect new values.
enum class Verdict {
  accepted,
  wrong_answer,
  error,
  timeout,
  memory_limit,
  output_limit,
  skipped,        ///< Only a case has this status.
  compile_error,  ///< Only a grade has this status.
  rejected,       ///< Only a grade has this status: the policy's scan refused the code.
};

struct CaseResult {
  std::string name;
  Verdict status = Verdict::skipped;
  std::optional<int> exit_code;
  std::optional<int> signal;
  double wall_ms = 0;
  double cpu_ms = 0;
  std::int64_t peak_memory_bytes = 0;
  /// A failing case has the first 4KiB of each stream.
  std::string stdout_data;
  std::string stderr_data;
  /// Why the case failed, where the status does not say it all. It never quotes the expected
  /// answer, unless a checker prints that.
  std::string message;
};

struct Grade {
  std::string id;
  /// This is the status of the first case that failed, if one did.
  Verdict status = Verdict::error;
  std::size_t passed = 0;
  std::string compile_output;
  std::string runtime;
  std::vector<CaseResult> cases;  ///< There is one for each case of the request, in its order.
  std::vector<Finding> findings;
  std::vector<std::string> warnings;
};

/// Reads a grade request's JSON form. Wrong types and unknown or repeated fields are errors.
[[nodiscard]] Expected<GradeRequest> parse_grade_request(std::string_view json);

[[nodiscard]] std::string_view to_string(Verdict verdict);

/// Returns the grade as one JSON object.
[[nodiscard]] std::string to_json(const Grade& grade);

}  // namespace mayfly

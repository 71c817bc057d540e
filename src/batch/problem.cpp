#include "batch/problem.hpp"

#include <fmt/core.h>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "batch/entry.hpp"
#include "batch/tally.hpp"

namespace mayfly::batch {
namespace {

// HumanEval's own harness runs a solution with empty globals, where `__name__` is "builtins". So a
// block under `if __name__ == "__main__":` does not run.
constexpr std::string_view python_prelude = "__name__ = 'builtins'\n";

// HumanEval-X's own harness adds these headers, and some reference solutions rely on that.
constexpr std::string_view cpp_prelude =
    "#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <algorithm>\n"
    "#include <climits>\n#include <iostream>\n#include <string>\n"
    "#include <vector>\n";
// That harness adds this one too. One task asks for a function `strlen`, and with the header its
// test would call the C library's, so that every solution would pass.
constexpr std::string_view c_string_header = "#include <cstring>\n";

Failure invalid_problem(const std::string& message) {
  return fail("invalid_problems", message,
              "Give --problems the file of HumanEval, of MBPP, or of HumanEval-X in C++ or "
              "JavaScript.");
}

// Joins a list of strings as lines. A list that is left out has none.
Expected<std::string> lines_in(const Json& object, const std::string& field) {
  const Json& list = member(object, field);
  if (!list.is_null() && !list.is_array()) return invalid_problem(field + " is not a list");
  std::string text;
  for (const Json& line : list) {
    if (!line.is_string()) return invalid_problem(field + " has an item that is not a string");
    text += text_of(line) + "\n";
  }
  return text;
}

Expected<Problem> read_mbpp_problem(const Json& object, const std::string& name) {
  const auto imports = lines_in(object, "test_imports");
  if (!imports) return failure(imports);
  const auto assertions = lines_in(object, "test_list");
  if (!assertions) return failure(assertions);
  if (trim(*assertions).empty()) return invalid_problem("test_list is empty");
  // MBPP's full file has this field in place of test_imports. It may use the solution's classes.
  const std::string setup = text_of(member(object, "test_setup_code"));
  return Problem{.name = name,
                 .language = "python",
                 .prelude = std::string(python_prelude) + *imports,
                 .prompt = "",
                 .test = setup.empty() ? *assertions : setup + "\n" + *assertions};
}

Expected<Problem> read_humaneval_problem(const Json& object, const std::string& name) {
  if (!member(object, "prompt").is_string()) return invalid_problem("it has no prompt");
  Problem problem{.name = name,
                  .language = "",
                  .prelude = "",
                  .prompt = text_of(member(object, "prompt")),
                  .test = text_of(member(object, "test"))};
  if (trim(problem.test).empty()) return invalid_problem("it has neither test nor test_list");

  if (name.starts_with("CPP/")) {
    problem.language = "cpp";
    problem.prelude = cpp_prelude;
    if (!contains(problem.prompt, "int strlen(")) problem.prelude += c_string_header;
  } else if (name.starts_with("JavaScript/")) {
    problem.language = "javascript";
  } else {
    const std::string entry_point = text_of(member(object, "entry_point"));
    if (entry_point.empty()) {
      return invalid_problem(
          "it has no entry_point, and its task_id does not start with CPP/ or JavaScript/");
    }
    problem.language = "python";
    problem.prelude = python_prelude;
    // The test only defines this function, so without the call every solution would pass.
    problem.test += fmt::format("\ncheck({})\n", entry_point);
  }
  return problem;
}

// Returns the offset after a Python program's `from __future__` imports, which must come first. The
// code ends in a newline.
std::size_t end_of_future_imports(std::string_view code) {
  std::size_t end = 0;
  std::size_t offset = 0;
  bool is_in_parentheses = false;
  for (const std::string_view line : split(code, '\n')) {
    offset += line.size() + 1;
    if (!is_in_parentheses && !line.starts_with("from __future__ import")) continue;
    is_in_parentheses = (is_in_parentheses || contains(line, "(")) && !contains(line, ")");
    end = std::min(offset, code.size());
  }
  return end;
}

}  // namespace

Expected<Problem> read_problem(const Json& object) {
  if (!is_id(member(object, "task_id"))) return invalid_problem("it has no task_id");
  const std::string name = task_name(member(object, "task_id"));
  if (object.contains("test_list")) return read_mbpp_problem(object, name);
  return read_humaneval_problem(object, name);
}

Expected<std::string> solution_in(const Json& sample, const Problem& problem) {
  for (const std::string_view field : {"solution", "completion", "generation"}) {
    const Json& value = member(sample, field);
    if (value.is_null()) continue;
    if (!value.is_string()) {
      return fail("invalid_request", fmt::format("{} is not a string", field),
                  "Put one sample on each line, with its code as a string.");
    }
    return field == "solution" ? text_of(value) : problem.prompt + text_of(value);
  }
  return fail("invalid_request", "the sample has no completion, solution or generation",
              "Put the code that follows the prompt in completion, or all of it in solution.");
}

Json request_for(const Problem& problem, const std::string& solution) {
  std::string code = solution + "\n";
  code.insert(problem.language == "python" ? end_of_future_imports(code) : 0, problem.prelude);
  return {{"language", problem.language},
          {"code", std::move(code)},
          // The benchmarks' own harnesses fail a solution that is wrapped in a Markdown fence.
          {"unwrap_fence", false},
          {"cases", Json::array({Json::object({{"test", problem.test}})})}};
}

}  // namespace mayfly::batch

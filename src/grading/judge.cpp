#include "grading/judge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "base/fail.hpp"
#include "base/text.hpp"
#include "grading/compare.hpp"
#include "grading/form.hpp"
#include "grading/limits.hpp"

namespace mayfly::grading {
namespace {

std::string excerpt_of(std::string_view bytes) {
  std::string_view kept = bytes.substr(0, static_cast<std::size_t>(excerpt_size.count));
  if (kept.size() < bytes.size()) kept.remove_suffix(unfinished_utf8_suffix(kept));
  return std::string(kept);
}

// A solution can forge this, but only to turn one failing verdict into another.
bool has_failed_assertion(const Result& result) {
  if (result.signal == SIGABRT) return contains(result.stderr_data, "Assertion");
  return contains(result.stderr_data, "\nAssertionError");
}

Judgement judge_value(const Case& given, const GradeRequest& request, const std::string& answer) {
  // The request's check has parsed the expected value already.
  const Json expected = parse_exact_json(given.expected, max_json_values).value();
  const auto actual = parse_exact_json(answer, max_json_values);
  if (!actual) return {Verdict::wrong_answer, "the call's value is " + actual.error().message};
  if (values_match(expected, *actual, request.tolerance)) return {};
  return {Verdict::wrong_answer, excerpt_of("the call returned " + answer)};
}

// Tells from what Python or Node has printed that the checker could not even be loaded. A checker
// may quote the solution's output, so only the start of the text is looked at.
bool has_failed_to_load(std::string_view printed) {
  constexpr std::string_view traceback = "Traceback (most recent call last):\n";
  if (printed.starts_with(traceback)) {
    const auto lines = split(printed.substr(traceback.size()), '\n');
    const auto exception =
        std::ranges::find_if(lines, [](std::string_view line) { return !line.starts_with(' '); });
    return exception != lines.end() && exception->starts_with("ModuleNotFoundError: ");
  }
  const bool has_python_syntax_error = printed.starts_with("  File \"");
  const bool has_node_syntax_error =
      printed.starts_with("/workspace/") && contains(printed, "\n\nSyntaxError: ");
  return has_python_syntax_error || has_node_syntax_error;
}

}  // namespace

Judgement judge_failed_run(const Case& given, const Result& result) {
  switch (result.status) {
    case Status::timeout:
      return {Verdict::timeout};
    case Status::memory_limit:
      return {Verdict::memory_limit};
    case Status::output_limit:
      return {Verdict::output_limit};
    default:
      break;
  }
  if (form_of(given) == Form::test && has_failed_assertion(result)) {
    return {Verdict::wrong_answer, "an assertion failed"};
  }
  return {Verdict::error};
}

Judgement judge_answer(const Case& given, const GradeRequest& request, const Result& result,
                       const Expected<std::string>& answer) {
  const Form form = form_of(given);
  if (form == Form::output) {
    auto difference = find_difference(given.expected_stdout.value_or(""), result.stdout_data,
                                      request.compare, request.tolerance);
    if (!difference) return {};
    return {Verdict::wrong_answer, std::move(*difference)};
  }
  if (answer) return form == Form::call ? judge_value(given, request, *answer) : Judgement();
  if (answer.error().code == "request_too_large") {
    return {Verdict::output_limit, "the call's value is larger than the output limit"};
  }
  return {Verdict::wrong_answer, form == Form::call
                                     ? "the program exited before the call returned"
                                     : "the program exited before the test had run to its end"};
}

Expected<Judgement> judge_by_checker(const Result& checker) {
  if (checker.status == Status::ok) return Judgement();
  const std::string printed = excerpt_of(trim(checker.stdout_data + checker.stderr_data));
  // A checker often crashes on an output that it cannot parse, and that output is wrong.
  if (checker.status == Status::error && !has_failed_to_load(checker.stderr_data)) {
    return Judgement{Verdict::wrong_answer, printed.empty() ? "the checker refused it" : printed};
  }
  std::string message =
      fmt::format("the checker ended with the status {}", to_string(checker.status));
  if (!printed.empty()) message += ": " + printable(printed);
  return fail("checker_failed", message,
              "Mend the checker, or raise the policy's limits if it needs more.");
}

void record(Judgement judgement, const Result& result, CaseResult& recorded) {
  recorded.status = judgement.verdict;
  recorded.exit_code = result.exit_code;
  recorded.signal = result.signal;
  recorded.wall_ms = result.wall_ms;
  recorded.cpu_ms = result.cpu_ms;
  recorded.peak_memory_bytes = result.peak_memory_bytes;
  if (judgement.verdict == Verdict::accepted) return;
  recorded.stdout_data = excerpt_of(result.stdout_data);
  recorded.stderr_data = excerpt_of(result.stderr_data);
  recorded.message = std::move(judgement.message);
}

}  // namespace mayfly::grading

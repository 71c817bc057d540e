#include "grading/judge.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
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

// A syntax error in code that the checker evaluates comes with a traceback, and its own does not.
bool has_python_syntax_error(std::string_view printed) {
  const bool names_a_place = printed.starts_with("  File \"") || contains(printed, "\n  File \"");
  return names_a_place && !contains(printed, "Traceback (most recent call last)");
}

// Tells from what Python, Node or Bash has printed that the checker could not even be loaded.
bool has_failed_to_load(std::string_view printed) {
  constexpr std::array signs{
      // Python.
      "\nModuleNotFoundError: ", "\nImportError: ",
      // Node, for both kinds of module.
      "Cannot find module ", "Cannot find package ", "at wrapSafe ", "at internalCompileFunction ",
      ".moduleStrategy ", "at compileSourceTextModule ", "does not provide an export named ",
      // Bash.
      ": syntax error near unexpected token ", ": syntax error: unexpected end of file",
      ": unexpected EOF while looking for "};
  return has_python_syntax_error(printed) ||
         std::ranges::any_of(signs, [&](const char* sign) { return contains(printed, sign); });
}

std::string describe_end(const Result& checker) {
  std::string text = fmt::format("the checker ended with the status {}", to_string(checker.status));
  const std::string printed = excerpt_of(trim(checker.stdout_data + checker.stderr_data));
  if (!printed.empty()) text += ": " + printable(printed);
  return text;
}

}  // namespace

Judgement judge_failed_run(const Case& given, const Result& result) {
  if (result.stopped_compiling) return {Verdict::error, "the test does not compile"};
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

Judgement judge_output(const Case& given, const GradeRequest& request, const Result& result) {
  auto difference = find_difference(given.expected_stdout.value_or(""), result.stdout_data,
                                    request.compare, request.tolerance);
  if (!difference) return {};
  return {Verdict::wrong_answer, std::move(*difference)};
}

Expected<Judgement> judge_answer(const Case& given, const GradeRequest& request,
                                 const Expected<std::string>& answer) {
  const bool is_call = form_of(given) == Form::call;
  if (answer) return is_call ? judge_value(given, request, *answer) : Judgement();
  const std::string& cause = answer.error().code;
  if (cause == "request_too_large") {
    return Judgement{Verdict::output_limit, "the call's value is larger than the output limit"};
  }
  if (cause == "sandbox_lost")
    return Judgement{Verdict::error, "the program took its sandbox down"};
  if (!cause.starts_with("file_")) return failure(answer);
  return Judgement{Verdict::wrong_answer,
                   is_call ? "the program exited before the call returned"
                           : "the program exited before the test had run to its end"};
}

bool seems_broken(const Result& checker) {
  if (checker.status == Status::error) return has_failed_to_load(checker.stderr_data);
  return checker.status != Status::ok;
}

Failure checker_failed(const Result& checker) {
  return fail("checker_failed", describe_end(checker),
              "Mend the checker, or raise the policy's limits if it needs more.");
}

// A checker often crashes on an output that it cannot parse, and that output is wrong.
Judgement judge_by_checker(const Result& checker) {
  if (checker.status == Status::ok) return {};
  if (checker.status != Status::error) {
    return {Verdict::wrong_answer, excerpt_of(describe_end(checker))};
  }
  const std::string printed = excerpt_of(trim(checker.stdout_data + checker.stderr_data));
  return {Verdict::wrong_answer, printed.empty() ? "the checker refused the output" : printed};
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

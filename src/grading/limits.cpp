#include "grading/limits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/fail.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "grading/form.hpp"
#include "grading/programs.hpp"
#include "plan/commands.hpp"
#include "request/limits.hpp"
#include "request/refusals.hpp"

namespace mayfly::grading {
namespace {

using request_refusals::invalid;
using request_refusals::too_large;

constexpr std::size_t max_name_size = 256;

// Puts the part of the request that is at fault before an error's message.
Failure in_part(const std::string& part, Error error) {
  error.message = part + ": " + error.message;
  return Failure(std::move(error));
}

// Python and JavaScript allow letters of any script in a name.
bool is_identifier(std::string_view name) {
  std::string ascii(name);
  std::ranges::replace_if(
      ascii, [](unsigned char byte) { return byte >= 0x80; }, '_');
  return is_utf8(name) && is_word(ascii, "_$") && (ascii.front() < '0' || ascii.front() > '9');
}

Expected<void> check_call(const Case& given, const PolicySpec& policy) {
  const auto names = split(given.call, '.');
  if (given.call.size() > max_name_size || names.size() > 2 ||
      !std::ranges::all_of(names, is_identifier)) {
    return invalid(fmt::format("call is {}, which names no function", quote(given.call)),
                   "Give a name such as add or Solution.twoSum, and put its values in arguments.");
  }
  if (given.expected.empty()) {
    return invalid("the call has no expected value", "Add `expected`. It may be null.");
  }
  if (std::ssize(given.arguments) > policy.filesystem.workspace.count) {
    return too_large("the arguments are", policy.filesystem.workspace,
                     "Send less, or raise filesystem.workspace in the policy.");
  }
  const auto arguments = parse_exact_json(given.arguments, max_json_values);
  if (!arguments) return in_part("arguments", arguments.error());
  if (!arguments->is_array())
    return invalid("arguments is not an array", "Send one such as [1, 2].");
  const auto expected = parse_exact_json(given.expected, max_json_values);
  if (!expected) return in_part("expected", expected.error());
  return {};
}

Expected<void> check_form(const Case& given, const GradeRequest& request) {
  const std::string fix = "Give a case one of expected_stdout, call with expected, and test.";
  const int forms =
      (given.expected_stdout ? 1 : 0) + (given.call.empty() ? 0 : 1) + (given.test.empty() ? 0 : 1);
  if (forms > 1) return invalid("it mixes the forms of a case", fix);
  if (given.call.empty() && (!given.expected.empty() || given.arguments != Case().arguments)) {
    return invalid("it has expected or arguments, but no call", fix);
  }
  if (forms == 0 && !request.checker) {
    return invalid("it expects nothing, so every program would pass", fix);
  }
  return {};
}

// A program that prints the right answer must not be stopped for printing too much.
Expected<void> check_answer_fits(const Case& given, const Limits& limits) {
  const std::string_view answer = given.expected_stdout ? *given.expected_stdout : given.expected;
  if (std::ssize(answer) - std::ranges::count(answer, '\r') <= limits.output.count) return {};
  return too_large("the expected answer is", limits.output, "Raise limits.output in the policy.");
}

std::int64_t size_of(const Case& given) {
  std::size_t size = given.stdin_data.size() + given.arguments.size() + given.expected.size();
  if (given.expected_stdout) size += given.expected_stdout->size();
  for (const std::string& argument : given.args) size += argument.size();
  return static_cast<std::int64_t>(size);
}

Expected<void> check_case(const Case& given, const GradeRequest& request, const Commands& commands,
                          const PolicySpec& policy) {
  if (given.name.size() > max_name_size) {
    return invalid(fmt::format("its name is longer than {} bytes", max_name_size), "Shorten it.");
  }
  if (size_of(given) > max_case_size.count) return too_large("it is", max_case_size, "Send less.");
  if (auto checked = check_form(given, request); !checked) return checked;
  const Form form = form_of(given);
  if (!supports(commands, form)) {
    const bool is_call = form == Form::call;
    return invalid(fmt::format("this language has no `{}` cases", is_call ? "call" : "test"),
                   fmt::format("Use stdin and expected_stdout. Those cases are for {}.",
                               is_call ? "Python and Node.js"
                                       : "Python, Node.js, Bash, and native C and C++"));
  }
  if (form == Form::call) {
    if (auto checked = check_call(given, policy); !checked) return checked;
  }
  if (auto checked = check_answer_fits(given, policy.limits); !checked) return checked;
  if (form == Form::output && request.checker) {
    const Bytes room{policy.filesystem.workspace.count - policy.limits.output.count};
    if (size_of(given) > room.count) {
      return too_large("its input and answer do not fit the checker's workspace: they are", room,
                       "Raise filesystem.workspace in the policy.");
    }
  }
  return check_arguments(given.args, request.solution.env);
}

Expected<void> check_judging(const GradeRequest& request, const PolicySpec& policy) {
  if (request.tolerance) {
    if (!std::isfinite(*request.tolerance) || *request.tolerance < 0) {
      return invalid("the tolerance is negative, or is no number", "Give one such as 1e-6.");
    }
    if (request.compare == Comparison::exact) {
      return invalid("an exact comparison has no tolerance",
                     "Leave the tolerance out, or compare by lines or tokens.");
    }
  }
  if (!request.checker) return {};
  const auto checked = check_request(request_of(*request.checker), policy);
  if (!checked) return in_part("checker", checked.error());
  return {};
}

Expected<void> check_total_size(const GradeRequest& request) {
  std::int64_t code = std::ssize(request.solution.code);
  if (request.checker) code += std::ssize(request.checker->code);
  std::int64_t data = 0;
  for (const File& file : request.solution.files) data += std::ssize(file.content);
  for (const Case& given : request.cases) {
    code += std::ssize(given.test);
    data += size_of(given);
  }
  const std::string fix = "Grade the cases in several requests.";
  if (code > max_code_size.count) {
    return too_large("the code, the tests and the checker together are", max_code_size, fix);
  }
  if (code + data > max_request_size.count) {
    return too_large("the code, the files and the cases together are", max_request_size, fix);
  }
  return {};
}

}  // namespace

Request request_of(const Checker& checker) {
  return {.code = checker.code, .language = checker.language, .network = false};
}

Expected<void> check_grade(const GradeRequest& request, const PolicySpec& policy) {
  const Request& solution = request.solution;
  if (!solution.stdin_data.empty() || solution.stdin_fd || !solution.args.empty()) {
    return invalid("the solution has an input or arguments of its own", "Give them to each case.");
  }
  if (!solution.tools.empty()) return invalid("a solution cannot call tools", "Leave them out.");
  if (auto checked = check_request(solution, policy); !checked) return checked;
  if (request.cases.empty()) {
    return invalid("the request has no cases",
                   R"(Send cases such as [{"stdin": "1 2\n", "expected_stdout": "3\n"}].)");
  }
  if (request.cases.size() > max_cases) {
    return fail("request_too_large", fmt::format("the request has more than {} cases", max_cases),
                "Grade them in several requests.");
  }
  if (auto checked = check_judging(request, policy); !checked) return checked;
  if (auto checked = check_total_size(request); !checked) return checked;

  const Language& language = policy.languages.at(find_language(policy, solution.language));
  const Commands commands = commands_for(policy, language);
  for (std::size_t index = 0; index < request.cases.size(); ++index) {
    const auto checked = check_case(request.cases[index], request, commands, policy);
    if (!checked) return in_part(fmt::format("cases[{}]", index), checked.error());
  }
  return {};
}

}  // namespace mayfly::grading

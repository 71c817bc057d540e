#include "compat/judge0/verdict.hpp"

#include <fmt/core.h>

#include <csignal>
#include <map>

#include "base/text.hpp"
#include "base/timestamp.hpp"
#include "base/units.hpp"
#include "compat/judge0/catalog.hpp"
#include "compat/judge0/submission.hpp"
#include "compat/translation.hpp"
#include "grading/compare.hpp"

namespace mayfly::compat::judge0 {
namespace {

// Judge0 ignores white space at the end of each line, and empty lines at the end of the output.
std::string normalize_output(std::string_view text) {
  std::string lines;
  for (const std::string_view line : split(grading::without_trailing_space(text), '\n')) {
    lines += grading::without_trailing_space(line);
    lines += '\n';
  }
  return lines;
}

bool has_exited(const Result& result) { return result.exit_code && !result.signal; }

StatusId status_of(const Result& result, const Json& expected, const std::string& printed) {
  if (result.stopped_compiling || result.status == Status::rejected) return compilation_error;
  if (result.status == Status::timeout) return time_limit_exceeded;
  // Judge0 writes the output to files, so too much of it ends the program with SIGXFSZ.
  if (result.status == Status::output_limit) return sigxfsz;
  if (result.status == Status::ok) {
    const bool matches =
        expected.is_null() || normalize_output(text_of(expected)) == normalize_output(printed);
    return matches ? accepted : wrong_answer;
  }
  if (has_exited(result)) return non_zero_exit_code;
  static const std::map<int, StatusId> by_signal{
      {SIGSEGV, sigsegv}, {SIGXFSZ, sigxfsz}, {SIGFPE, sigfpe}, {SIGABRT, sigabrt}};
  const auto known = by_signal.find(result.signal.value_or(SIGKILL));
  return known == by_signal.end() ? other_runtime_error : known->second;
}

std::string message_of(const Result& result, StatusId status) {
  if (status == time_limit_exceeded) return "Time limit exceeded";
  if (status == non_zero_exit_code)
    return fmt::format("Exited with error status {}", *result.exit_code);
  if (result.signal) return fmt::format("Caught fatal signal {}", *result.signal);
  return why_stopped(result);
}

Json result_fields(const Expectation& expected, const Result& result,
                   const std::string& merged_output) {
  const std::string& printed = expected.includes_stderr ? merged_output : result.stdout_data;
  const StatusId status = status_of(result, expected.output, printed);
  const std::string compiler_output = result.compile_output.value_or("");
  if (status == compilation_error) {
    return {{"status_id", status},
            {"compile_output", text_or_null(compiler_output + why_stopped(result))}};
  }
  return {{"status_id", status},
          {"compile_output", text_or_null(compiler_output)},
          {"stdout", text_or_null(printed)},
          {"stderr", expected.includes_stderr ? Json() : text_or_null(result.stderr_data)},
          {"time", fmt::format("{:.3f}", result.cpu_ms / 1000)},
          {"wall_time", fmt::format("{:.3f}", result.wall_ms / 1000)},
          {"memory", result.peak_memory_bytes / kib},
          {"message", text_or_null(message_of(result, status))},
          {"exit_code", has_exited(result) ? *result.exit_code : 0},
          {"exit_signal", has_exited(result) ? Json() : Json(result.signal.value_or(SIGKILL))}};
}

}  // namespace

Expectation expectation_of(const Json& record) {
  Expectation expected;
  expected.output = member(record, "expected_output");
  expected.includes_stderr = member(record, "redirect_stderr_to_stdout") == true;
  return expected;
}

Json verdict_fields(const Expectation& expected, const Expected<Result>& result,
                    const std::string& merged_output) {
  Json fields;
  if (result) {
    fields = result_fields(expected, *result, merged_output);
  } else {
    fields = {{"status_id", internal_error}, {"message", error_text(result.error())}};
  }
  fields["finished_at"] = format_timestamp(timestamp_now());
  return fields;
}

}  // namespace mayfly::compat::judge0

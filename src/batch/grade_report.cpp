#include "batch/grade_report.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"

namespace mayfly::batch {
namespace {

using ReportLines = std::vector<std::string>;

constexpr std::size_t max_name_column = 40;
constexpr std::size_t cases_with_output = 3;
constexpr std::size_t max_stream_lines = 10;
constexpr std::size_t max_compiler_lines = 100;
constexpr std::size_t max_shown_line_size = 200;

std::string shown_field(const Json& object, std::string_view field) {
  return printable(text_of(member(object, field)));
}

double number_field(const Json& object, std::string_view field) {
  const Json& value = member(object, field);
  return value.is_number() ? value.get<double>() : 0;
}

// The prefix keeps the guest's text apart from mayfly's own.
void add_quoted(ReportLines& report, std::string_view prefix, std::string_view text,
                std::size_t max_lines) {
  if (text.ends_with('\n')) text.remove_suffix(1);
  if (text.empty()) return;
  const std::vector<std::string_view> lines = split(text, '\n');
  for (std::size_t index = 0; index < std::min(lines.size(), max_lines); ++index) {
    report.push_back(fmt::format("{}{}", prefix, printable(lines[index], max_shown_line_size)));
  }
  if (lines.size() > max_lines) report.push_back(fmt::format("{}...", prefix));
}

std::string cause_of_failure(const Json& result) {
  std::string message = printable(trim(text_of(member(result, "message"))), max_shown_line_size);
  if (!message.empty() || member(result, "status") != "error") return message;
  if (result.contains("signal")) return "signal " + dump(member(result, "signal"));
  return "exit code " + dump(member(result, "exit_code"));
}

std::string case_line(const Json& result, std::size_t name_width) {
  const std::string name = shown_field(result, "name");
  const std::string status = shown_field(result, "status");
  if (status == "skipped") return fmt::format("{:<{}}  {}", name, name_width, status);
  const double mebibytes = number_field(result, "peak_memory_bytes") / mib;
  const std::string line = fmt::format("{:<{}}  {:<12} {:>6.0f}ms {:>7.1f}MiB", name, name_width,
                                       status, number_field(result, "wall_ms"), mebibytes);
  const std::string cause = cause_of_failure(result);
  return cause.empty() ? line : fmt::format("{}  {}", line, cause);
}

void add_cases(ReportLines& report, const Json& cases) {
  std::size_t longest_name = 0;
  for (const Json& result : cases) {
    longest_name = std::max(longest_name, count_characters(shown_field(result, "name")));
  }
  std::size_t failures = 0;
  for (const Json& result : cases) {
    report.push_back(case_line(result, std::min(longest_name, max_name_column)));
    if (is_one_of(shown_field(result, "status"), "accepted skipped")) continue;
    ++failures;
    if (failures > cases_with_output) continue;
    add_quoted(report, "    stdout| ", text_of(member(result, "stdout")), max_stream_lines);
    add_quoted(report, "    stderr| ", text_of(member(result, "stderr")), max_stream_lines);
  }
}

}  // namespace

std::vector<std::string> grade_report(const Json& grade) {
  ReportLines report;
  const std::string status = shown_field(grade, "status");
  for (const Json& finding : member(grade, "findings")) {
    report.push_back(fmt::format("scan: line {}: {}", dump(member(finding, "line")),
                                 shown_field(finding, "message")));
  }
  for (const Json& warning : member(grade, "warnings")) {
    report.push_back("warning: " + printable(text_of(warning)));
  }
  if (status == "compile_error") {
    add_quoted(report, "| ", text_of(member(grade, "compile_output")), max_compiler_lines);
  }
  const bool has_run_nothing =
      is_one_of(status, "compile_error rejected") && member(grade, "passed") == 0;
  if (!has_run_nothing) add_cases(report, member(grade, "cases"));
  report.push_back(fmt::format("{}: {} of {} cases passed", status, dump(member(grade, "passed")),
                               dump(member(grade, "total"))));
  return report;
}

}  // namespace mayfly::batch
